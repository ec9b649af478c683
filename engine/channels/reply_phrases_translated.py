"""French, German and Portuguese for the lists of `reply_phrases`, in the same notation. Model-translated."""

PARTS = {
    "FR_TEXTS": """((de|des|aux|les|vos|ces|tous|aucun|plus|d) ){0,3}\
(sms|textos?|messages?|pubs?|publicites?|offres|promos?|notifications|envois)""",
    "DE_TEXTS": """((weitere|weiteren|eure|euren|ihre|ihren|diese|diesen|die|den|alle) ){0,2}\
(sms|nachrichten|werbung|angebote|benachrichtigungen|mitteilungen)""",
    "PT_TEXTS": """((mais|as|os|essas|estas|suas|nenhuma|de) ){0,3}\
(sms|mensagem|mensagens|msgs?|propagandas?|promocoes|ofertas|notificacoes|publicidade)""",
    "CLASS": r"""cours, seance, attente, demain, \w*kurs\w*, \w*stunde, training, warteliste, heute, morgen, aulas?,
        espera, treino, amanha, hoje""",
}

HARMLESS = r"""
    (desinscri|desabonn|retire|enleve|tire|tirar|remov|sair|abmeld|austrag)\w* (\w+ ){0,5}CLASS
    CLASS (\w+ ){0,3}(abmelden|austragen)
    (pas|rien) recu FR_TEXTS|keine DE_TEXTS (mehr )?(bekommen|gekriegt|angekommen)|nao recebi PT_TEXTS
    (bekomme|kriege|erhalte) keine DE_TEXTS|ne recois (pas|plus) FR_TEXTS
"""

OPT_OUT = r"""
    (arret|cess)e[zr]? de (menvoyer|me contacter|mecrire|me harceler|me spammer)
    (arrete[zr]?|cesse[zr]|stop|stoppez) FR_TEXTS
    ne (menvoyez|menvoie) plus (FR_TEXTS|rien)|ne plus (menvoyer|recevoir) FR_TEXTS
    ne (me contactez|me contacte|mecrivez|mecris) plus|ne plus (me contacter|mecrire|etre contactee?)
    (veux|souhaite|desire) plus (rien recevoir|(recevoir )?FR_TEXTS|etre contactee?)
    desabonn\w+|desinscri\w+|(retire|enleve|supprime)[zr]? moi de (\w+ )?(liste|fichiers?|contacts|base)
    (supprime|efface|retire)[zr]? mon numero|(mauvais|erreur de) numero|laisse[z]? moi tranquille
    keine DE_TEXTS mehr|keine weiteren? DE_TEXTS|(mochte|will|bitte|wunsche) keine DE_TEXTS
    hor(t|en sie)?( bitte)? auf( \|)? (mir|mich|mit den) (\w+ ){0,3}(schreiben|schicken|senden|DE_TEXTS)
    (schreib|kontaktier)\w*( sie)? (mir|mich)( bitte)? nicht mehr
    nicht mehr (schreiben|anschreiben|kontaktieren|kontaktiert)
    (losch|entfern)\w*( sie)?( bitte)? meine (handy|telefon)?nummer|nummer (loschen|entfernen)
    (will|mochte) DE_TEXTS nicht|mich( bitte)? aus (der|eurer|ihrer) liste
    aus (dem|eurem|ihrem) verteiler|DE_TEXTS (abbestellen|abmelden|stoppen)|falsche nummer
    (lass|lasst|lassen sie) mich( bitte)? in ruhe
    par(a|e|em|ar) de( me)? (mandar|enviar) PT_TEXTS|par(a|e|em|ar) de me (mandar|enviar|incomodar|escrever)
    par(a|e|em|ar) com PT_TEXTS|nao (quero|desejo|pretendo)( mais)? (receber (PT_TEXTS|mais|nada)|PT_TEXTS)
    nao (quero|desejo) mais receber|nao( me)? (mand|envi)em? (PT_TEXTS|mais nada)|nao me (contat|contact|escrev)[ae]m?
    (me (tir|remov|exclu)\w+|(tir|remov)\w+ me|sair) d\w+ (\w+ )?(lista|contatos)|descadastr\w+|numero errado
    (remov|apag|exclu|tir)\w+( o)? meu (numero|contato)|me deix(a|e|em) em paz|chega PT_TEXTS
    cancelar (o (recebimento|envio) )?PT_TEXTS
"""

ALONE = "arret|arrete[zr]?|ca suffit|abmelden|austragen|abbestellen|aufhoren|stoppen|sair|parem|chega"
COURTESIES = "svp|merci|sil (vous|te) plait|bitte|danke|obrigad[oa]|pf"
QUALIFIED = r"avant|apres|jusqu\w+|sauf|seulement|vor \d+|nach \d+|bis (zum|\d+)|nur|nachts|depois|ate (\w+ )?\d+|so de"
DOUBTFUL = r"""
    (trop|marre|moins) FR_TEXTS|pas interessee?|harcel\w+|plus FR_TEXTS
    (zu viele|weniger|keine) DE_TEXTS|kein interesse|belastig\w+
    (muitas|tantas|demasiadas|menos) PT_TEXTS|nao tenho interesse|sem interesse
"""
