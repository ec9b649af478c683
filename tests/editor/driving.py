"""Uses the editor's pages as a browser would, without one."""


def fields_of(element):
    """What a browser would post for the controls in this element."""
    fields = {}
    for control in element.select("[name]"):
        name, kind = control["name"], control.get("type")
        if control.name == "select":
            fields[name] = (control.select_one("[selected]") or control.select_one("option"))["value"]
        elif control.name == "textarea":
            fields[name] = control.text.removeprefix("\n")
        elif kind not in ("checkbox", "radio") or control.has_attr("checked"):
            fields.setdefault(name, control.get("value", ""))
    return fields
