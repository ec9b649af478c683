"""The phrases by which replies are read, as regular expressions, one to a line.

They match text in lower case, without accents or apostrophes, and with " | " between clauses. A word in
capitals stands for one of `_PARTS`.
"""

import re

from engine.channels import reply_phrases_translated as translated

_PARTS = {
    "TEXTS": """texts?, txts?, messages?, msgs?, sms, spam, notifications?, alerts, reminders, promos?,
        promotions, ads, offers, marketing, communications?, contact, mensajes?, msjs?, textos?, publicidad,
        promociones, notificaciones, ofertas, informacion, avisos""",
    "TEXTING": """texting, txting, messaging, msging, spamming, contacting, bothering, harr?ass?ing, bugging,
        pestering, hitting me up, blowing up my phone, writing to (me|us)""",
    "OATH": r"f\w+k\w*, damn, stupid",
    "WHICH": """all, any, the, these, those, this, your, ur, my, of, from, with, me, us, more, further, future,
        such, OATH, annoying, promotional, text, class, reminder, sending, getting, receiving, los, las, estos,
        esos, sus, tus, mas, de, con, todos, ningun, tantos""",
    "THE_TEXTS": "(WHICH ){0,5}TEXTS",
    "A_LIST": r"(\w+ ){0,3}(lists?|listas?|database|system|records|base de datos|contactos?|contacts"
    r"|texting|TEXTS)",
    "DONT": """dont, do not, never, no longer, can (you|u)( guys| all)? not, could you not,
        not to, no need to, rather not""",
    "NOT": "dont, do not, never, didnt, did not, not, no need to, havent",
    "LEAVE": r"stop, quit, unsub\w*, opt(ed|ing)? (me )?out, removed?, taken? (me |us )?(off|out), cancel",
    "SEND": "(envi|mand)",
    "REMOVE_ME": "(quit|borr|elimin|sac|saqu)(a|e|en|ar)me",
    "LINK": r"""me, us, from, of, for, my, the, this, that, \w+days?, tonights?, tomorrows?, monthly, de, del,
        las?, mi, el""",
    # What else a member can stop or leave. A number is a time of day.
    "BOOKING": r"""wait ?list, waiting list, class(es)?, session, lesson, booking, roster, workshop, challenge,
        membership, plan, pack, auto ?(pay|renew\w*), payments?, billing, charges?, yoga, spin, pilates, barre,
        \d{1,4}(am|pm)?, \w+day, tonight, tomorrow, lista de espera, clases?, reserva, membresia, pagos?, cobros?""",
    "END": r"(?=( please| pls| thanks)?( ?\||$))",
    **translated.PARTS,
}


def _any_of(*lists: str) -> re.Pattern[str]:
    pattern = "|".join(line.strip() for lines in lists for line in lines.strip().splitlines())
    while re.search("[A-Z]", pattern):
        pattern = re.sub("[A-Z_]+", lambda name: "(" + re.sub(r",\s+", "|", _PARTS[name[0]]) + ")", pattern)
    return re.compile(rf"\b({pattern})\b")


# The words of an opt-out, denied or about something else. These are taken out before anything is looked for.
HARMLESS = _any_of(
    r"""
    (?<!you )(?<!u )(?<!you do )NOT( ever)?( (want|mean|ask|trying|wish)( you)? to)?( be)? LEAVE( THE_TEXTS| TEXTING)?
    (didnt|did not) (say|text|send) LEAVE
    (?<!rather )NOT (get|got|gotten|getting|see|receiv\w+) THE_TEXTS
    (LEAVE|no more|baja|parar|REMOVE_ME) (LINK ){0,4}BOOKING(?! (list|TEXTS))
    stop (by|in|over|off|back|at(?! once)|for(?! now| good| a while)|and (grab|get|pick|say|see|buy))
    stop (?!TEXTING|OATH|sending|getting|receiving|marketing|calling|writing|e?mailing|asking|doing|reaching)\w+ing
    (bus|train|tram|subway|metro|next|last|first|pit|quick|non|full|cant|couldnt|had to) stop(?! you| the)
    (spam|junk) (folder|box)|(in|to|my) spam
    (gave|typed|entered) (you )?the wrong number
    cant get enough|is enough
    no (me )?(deje[ns]?|pare[ns]?) de \w+
    no (me (quiten|borren|den de baja)|quiero darme de baja)|estoy de baja
    (take me off the )?list for (LINK ){0,3}BOOKING
""",
    translated.HARMLESS,
)

OPT_OUT = _any_of(
    r"""
    (sto+p+|quit|cease|no more|enough( with)?|refrain from) (\w+ (and|or) )?(OATH )?TEXTING
    (sto+p+|quit|cease|end|cancel|discontinue|turn off|no more|enough|done with) THE_TEXTS
    (stop|quit) sending( me| us)?( (this|these|that|them|stuff|things|anything|crap|shit|junk)|END)
    (please|pls|plz|(asked|told) you( \w+)? to) stopEND
    TEXTS (to|must|need to|have to) stop
    no TEXTS (please|pls|thanks)
    DONT (ever )?(\w+ or )?(text|txt|message|msg|contact|spam)( or \w+)?( (me|us|this number|again|anymore)|END)
    DONT (send|want|wanna|wish|need)( to)?( get| receive| recieve)? THE_TEXTS
    DONT (want|wish) (to be (texted|contacted|messaged)|to hear from you|you (to text|TEXTING))
    DONT send me (anything|these|this)( else| again| anymore)?END
    rather not (get|receive) THE_TEXTS
    DONT consent|(revoke|withdraw) (my )?consent
    (remove|(remove|delete|take|get|drop) (me|us|my number|this number)) (off|from|out)( of)? A_LIST
    be (removed|deleted|taken) (off|from)( of)? A_LIST
    (remove|delete|lose|forget|erase) (my|this) (phone )?number
    un ?su[bs]\w*cri\w+|unsub|opt(ing)? (me |us |this number |my number )?out
    leave me alone|to be left alone|wrong (number|person|guy|girl|lady)|cease and desist
    (dej|par)(a|e|an|en|ar) de SENDar(me|nos)?( THE_TEXTS|END)
    (dej|par)(a|e|an|en|ar) de (escribir|molestar|contactar|textear)(me|nos)?
    no (me|nos) (escriba|moleste|contacte|textee)[ns]?|no (molesten|molestar|escriban)
    no (me |nos )?SEND(e[ns]?|ar|arme)( THE_TEXTS|( mas)? nada| masEND)
    no (me )?vuelva[ns]? a (escribir|contactar|molestar|enviar|mandar)(me)?
    no (quiero|deseo|me interesa) (seguir recibiendo |recibir |que me SENDen )?THE_TEXTS
    no (quiero|deseo) (recibir nada|que me (escriban|contacten))
    (no mas|basta|detener|detengan|cancelar|cancelen|paren|suspendan) ((la |mi )?suscripcion a )?THE_TEXTS
    (REMOVE_ME|me (quit|borr|elimin|saqu)en) de A_LIST
    (borr|elimin|quit)(a|e|en|ar) (mi|este) (numero|contacto)
    dej(a|e|en)me en paz|numero (equivocado|incorrecto)|desuscrib\w+
    (DONT|prefer not|prefer you (didnt|not|dont)) (to )?(ever )?(be (texted|contacted|messaged)|reach out|hear from you)
    (prefer not to|prefer you (didnt|not|dont)|rather you didnt) (text|message|contact|(get|receive|send) THE_TEXTS)
    DONT (ever )?(text|message|contact|write to) (this|my) (phone|cell|number|line)
    DONT (ever )?send( me| us)? (any ?more|anything( else| more| again| anymore)?)END
    (DONT (want|need) any ?more|no more|(sick|tired) of getting) of (these|those|this|them)END
    DONT want (anything from you|to (be on|stay on) (this|your|any|the mailing) (\w+ )?list)
    (not|no longer) interested in (getting |receiving )THE_TEXTS|(decline|refuse|disable|deactivate|mute) THE_TEXTS
    (quit|stop|knock it off|cut it out) with THE_TEXTS|TEXTS (be )?(turned|shut|switched) off
    (turn|shut|switch) (THE_TEXTS off|off THE_TEXTS)|(cancel|end) (my )?subscription to THE_TEXTS
    (exclude|unenroll|unlist|keep|leave) (me|us|my number|this number) (off|from|out)( of)? A_LIST
    want (off|out of) (this|your) (\w+ )?list|do not (contact|call|text) list|(text|message) me no more
    (remove|delete|erase) my contactEND|un subscri\w+|stop ?2 ?(end|stop|quit|opt ?out)
    (stop|quit) reaching out|you stopped TEXTING|DONT keep TEXTING
    no further (contact|TEXTS)|get THE_TEXTS to stop
    (dejen|deje|deja|paren) de SENDarme|no quiero estar en (su|tu|esta) lista|equivoca\w+ de numero
""",
    translated.OPT_OUT,
)

# An opt-out only when the reply says nothing else, but for COURTESIES.
ALONE = _any_of(
    r"""
    ((s ?t ?o+ ?p+|stpo|sotp|stopall)( it| this| that| these| them| all)? ?)+
    make (it|them|this) stop|remove( me)?|(take|delete) me( off)?|no more|discontinue
    alto|basta|parar?|paren?|detener|baja|no mas|(darme|denme|dame|deme) de baja|REMOVE_ME( de aqui)?
    stp|off the list|i want (out|off)
""",
    translated.ALONE,
)
COURTESIES = _any_of(
    r"""
    please|pleas|pls|plz|kindly|thanks|thank you|thx|ty|ok|okay|hi|hello|hey|no(?= \|)
    now|immediately|at once|just|already|omg|seriously|OATH
    i said|(can|could|will|would) you|you can|i want to|id like to
    por favor|porfa|porfavor|gracias|ya|hola|quiero|ahora
""",
    translated.COURTESIES,
)

# Beside one of these, a request may be for fewer texts, for a while, or about email.
QUALIFIED = _any_of(
    r"""
    before|after|until|till|unless|except|only|if(?! you)|twice
    so (early|late|often|much|many)|at (night|work|\d\w*)|this (early|late|week|month)
    for (now|a while|a few|a week|a month)
    new number|by (mistake|accident)|accidentally|why did
    (from|of|to) (the |your )?(e ?mails?|newsletter)|(keep|still want) (the|my|reminders)
    antes|despues|hasta|solo|tan (temprano|tarde|seguido)|por ahora|por error|correos?
""",
    translated.QUALIFIED,
)

DOUBTFUL = _any_of(
    r"""
    sto+p+|cease|remove (me|us)|take me off|(remove|removed|delete|enough( already)?)END
    cancel (everything|allEND)|^cancelar$
    (too many|so many|fewer|less|tired|sick|demasiados|tantos|menos) (of )?(THE_TEXTS|TEXTING|these)
    (you keep|u keep|still|why are you|why r u|instead of) TEXTING
    DONT (text (during|at|on|in|when|so|before|after)|(want|need) (these|this|them))
    spam\w*|harr?ass\w*|(block|report)(ed|ing)? (you|this)
    how did you get (my|this) number|dont know (who )?you
    never (signed up|agreed)|NOT (sign up|agree|consent)( (for|to) (this|these|texts))?END
    go away|get lost|(f|fk|fck|fuck) (off|you|u)|piss off|shut up
    (not|no longer) interested|not a member|moved away|passed away|deceased
    no me interesa|no estoy interesad[oa]|de baja|basta|paren|no mas|molest(an|ando)|acoso|fallecio
    why am i (still )?(getting|receiving) (these|this|THE_TEXTS)|knock it off|cut it out
    want (out|off)END|stopped (sending|writing)
    (not|isnt|no longer) \w+ (number|phone) anymore
""",
    translated.DOUBTFUL,
)

# No list of phrases is complete, so a COMPLAINT that is ABOUT_TEXTS is doubtful too, unless it WANTS_TEXTS.
ABOUT_TEXTS = _any_of(r"""
    texts|txts|messages|msgs|sms|notifications|promos|promotions|TEXTING|texted|contacted
    (text|contact) (me|list|less)|(this|my) number|(your|this|the|mailing) list|hear(ing)? from you|subscri\w+
    mensajes|publicidad|promociones|notificaciones|escrib\w+|(su|esta|la) lista|(mi|este) numero|suscri\w+
""")
COMPLAINT = _any_of(r"""
    no|not|dont|never|anymore|cancel\w*|end|quit|off|out|remov\w+|delet\w+|paus\w+|mute|block\w*|disable|rid
    less|done|ugh|hate|annoy\w+|unwanted|tired|sick
    dej\w+|paren?|parar|quit\w+|borr\w+|elimin\w+|suspend\w+|hart[oa]|cansad[oa]|molest\w+|nunca
""")
WANTS_TEXTS = _any_of(r"""
    miss(ed|ing)?|keep (texting|sending)|(got|saw|love) (your|the)|(change|update) my number
    subscription to the|no me lleg\w+
""")
