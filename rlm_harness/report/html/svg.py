"""A figure as part of the page: with themed colours, and no style attribute, which the page's policy forbids."""

import re
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib.figure import Figure

from rlm_harness.report.figures import style

_THEMED = {getattr(style, name.upper()): name for name in ("ink", "muted", "grid", "paper", "blue", "sky")}
_FONT = re.compile(r"(?:(italic) )?(?:(\d{3}) )?([\d.]+px)")


def inline_svg(figure: Figure, name: str, description: str) -> Markup:
    root = ElementTree.fromstring(style.render(figure, "svg"))
    for element in root.iter():
        element.tag = _local(element.tag)
        element.attrib = _attributes(element.attrib, name)
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in ("metadata", "style")]
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _attributes(given: dict[str, str], figure: str) -> dict[str, str]:
    made = {_local(name): value for name, value in given.items()}
    for declaration in filter(str.strip, made.pop("style", "").split(";")):
        name, _, value = (part.strip() for part in declaration.partition(":"))
        if name == "font" and (font := _FONT.match(value)):
            parts = zip(("font-style", "font-weight", "font-size"), font.groups(), strict=True)
            made |= {part: setting for part, setting in parts if setting}
        elif name != "font-family":
            made[name] = value
    if themed := [f"{paint}-{_THEMED[made[paint]]}" for paint in ("fill", "stroke") if made.get(paint) in _THEMED]:
        made["class"] = " ".join(themed)
    # Ids repeat from one figure to the next, and a page has one space for them.
    if "id" in made:
        made["id"] = f"{figure}-{made['id']}"
    return {name: re.sub(r"^(url\(#|#(?=m))", rf"\1{figure}-", value) for name, value in made.items()}
