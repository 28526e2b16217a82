"""A PDF as text: its pages, its form's values and its annotations. What has no text is named."""

import html
import io
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from rlm_harness.errors import InputError

_PAGES_NAMED = 5
_NOTES = {"/Text": "comment", "/FreeText": "text box"}
# What these mean lies in their look, or in the words that they cover.
_MARKS = {
    "/Highlight": "highlights",
    "/Underline": "underlining",
    "/Squiggly": "underlining",
    "/StrikeOut": "struck-out text",
    "/Caret": "insertion marks",
    "/Redact": "redaction marks",
    "/Stamp": "stamps",
    "/FileAttachment": "embedded files",
    **dict.fromkeys(("/Ink", "/Line", "/Square", "/Circle", "/Polygon", "/PolyLine"), "drawn marks"),
}
_UNTICKED = "not ticked"
_HIDDEN = 1 << 1 | 1 << 5
_RADIO, _PUSH_BUTTON = 1 << 15, 1 << 16

# pypdf logs each flaw that it works around.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def pdf_text(name: str, raw: bytes, text_only: bool) -> str:
    import pypdf

    try:
        document = _Document(pypdf.PdfReader(io.BytesIO(raw)), text_only)
    except pypdf.errors.FileNotDecryptedError:
        raise InputError(f"the PDF {name!r} needs a password; save a copy without one") from None
    except Exception as error:  # a damaged file can fail anywhere in the parser
        raise InputError(f"the PDF {name!r} cannot be read ({type(error).__name__}); save it again") from None
    if not any(any(lines) for lines in document.lines.values()):
        raise InputError(f"the PDF {name!r} has no text to extract; run OCR on it, or attach its pages as images")
    if document.lost and not text_only:
        lost = ", ".join(f"{kind}{_pages(pages)}" for kind, pages in document.lost.items())
        raise InputError(
            f"the PDF {name!r} has parts that a model would not see: {lost}; attach those that matter separately, "
            f"and write this attachment as {{path: {name}, text_only: true}}"
        )
    return "\n\n".join(document.sections())


def _pages(numbers: set[int | None]) -> str:
    pages = sorted(number for number in numbers if number)
    more = " and more" if pages[_PAGES_NAMED:] else ""
    return f" (page {', '.join(map(str, pages[:_PAGES_NAMED]))}{more})" if pages else ""


class _Document:
    """Its text and its losses, by page. `None` stands for what is on no page."""

    def __init__(self, reader: Any, text_only: bool) -> None:
        self.lines: dict[int | None, list[str]] = defaultdict(list)
        self.lost: dict[str, set[int | None]] = defaultdict(set)
        self._fields: set[tuple[str, str | None]] = set()
        for number, page in enumerate(reader.pages, 1):
            text = page.extract_text().strip()
            self.lines[number].append(text)
            # A page that paints something and yields no text is a scan, a drawing, or text turned into outlines.
            if not text_only and (len(page.images) or (not text and _paints(page.get_contents()))):
                self.lost["pictures"].add(number)
            for annotation in _dictionaries(_get(page, "/Annots")):
                self._annotation(annotation, number)
        root = reader.trailer["/Root"]
        form = _get(root, "/AcroForm")
        for field in _leaves(_get(form, "/Fields")):
            self._field(field, None)
        # A form that has both kinds keeps its values in both.
        filled = any(value not in (None, "", _UNTICKED) for _, value in self._fields)
        if _get(form, "/XFA") is not None and not filled:
            self.lost["an XFA form"].add(None)
        files = _get(_get(root, "/Names"), "/EmbeddedFiles")
        if _get(files, "/Names") or _get(files, "/Kids"):
            self.lost["embedded files"].add(None)

    def sections(self) -> Iterator[str]:
        for place in [*filter(None, self.lines), None]:
            lost = [f"[not shown: {kind}]" for kind, places in self.lost.items() if place in places]
            if lines := self.lines.get(place, []) + lost:
                yield "\n".join([f"[page {place}]" if place else "[on no page]", *lines])

    def _annotation(self, annotation: Any, page: int) -> None:
        kind = _get(annotation, "/Subtype")
        if kind == "/Widget":
            self._field(annotation, page)
        elif kind == "/Link":
            address = _text(_get(_get(annotation, "/A"), "/URI"))
            if address and not any(address in line for line in self.lines[page]):
                self.lines[page].append(f"[link] {address}")
        elif kind != "/Popup":  # which repeats its parent
            text = _text(_get(annotation, "/Contents")) or _without_tags(_get(annotation, "/RC"))
            if text:
                author = _text(_get(annotation, "/T"))
                label = _NOTES.get(kind, "comment") + (f" by {author}" if author else "")
                self.lines[page].append(f"[{_hidden(annotation)}{label}] {text}")
            if kind not in _NOTES:
                self.lost[_MARKS.get(kind, f"{_text(kind) or 'unknown'} annotations")].add(page)
            elif kind == "/FreeText" and not text and _shows_something(annotation):
                self.lost["text boxes"].add(page)

    def _field(self, widget: Any, page: int | None) -> None:
        lineage = list(_lineage(widget))
        field = {key: _get(node, key) for node in reversed(lineage) for key in node}
        name = ".".join(filter(None, (_text(_get(node, "/T")) for node in reversed(lineage))))
        value = _value(field)
        if page is None and (name, value) in self._fields:
            return
        if _get(field.get("/MK"), "/I") is not None or (value == "" and _shows_something(widget)):
            self.lost["form fields that hold no text"].add(page)
        elif value and re.search("[\0\ufffd]", value):
            self.lost["damaged form values"].add(page)
        elif value is not None and (name, value) not in self._fields:
            label = _text(field.get("/TU")) or name
            self.lines[page].append(f'[{_hidden(widget)}form field "{label}"] {value or "(empty)"}')
        self._fields.add((name, value))


def _value(field: dict[str, Any]) -> str | None:
    """`None` for a button, which holds no value."""
    kind, flags, value = field.get("/FT"), int(field.get("/Ff") or 0), field.get("/V")
    options = [option.get_object() for option in field.get("/Opt") or ()]
    if kind == "/Sig":
        return f"signed by {_text(_get(value, '/Name')) or 'an unnamed person'}" if value else ""
    if kind == "/Btn":
        if flags & _PUSH_BUTTON:
            return None
        state = _text(value or field.get("/AS")).removeprefix("/")
        if state in ("", "Off"):
            return _UNTICKED
        if state.isdecimal() and int(state) < len(options):
            state = _text(options[int(state)])
        return state if flags & _RADIO else "ticked" if state in ("Yes", "On") else f"ticked: {state}"
    shown = {_text(option[0]): _text(option[-1]) for option in options if isinstance(option, list) and option}
    chosen = [_text(each.get_object()) for each in value] if isinstance(value, list) else [_text(value)]
    return ", ".join(shown.get(each, each) for each in chosen) or _without_tags(field.get("/RV"))


def _get(node: Any, key: str) -> Any:
    """The entry with its reference followed, or `None`."""
    from pypdf.generic import NullObject

    value = node[key] if isinstance(node, dict) and key in node else None
    return None if isinstance(value, NullObject) else value


def _dictionaries(array: Any) -> list[Any]:
    items = [item.get_object() for item in array] if isinstance(array, list) else []
    return [item for item in items if isinstance(item, dict)]


def _leaves(fields: Any) -> Iterator[Any]:
    for field in _dictionaries(fields):
        yield from _leaves(kids) if (kids := _get(field, "/Kids")) else [field]


def _lineage(node: Any) -> Iterator[Any]:
    yield node
    if isinstance(parent := _get(node, "/Parent"), dict):
        yield from _lineage(parent)


def _text(value: Any) -> str:
    from pypdf.generic import NameObject, StreamObject, create_string_object

    if isinstance(value, StreamObject):
        value = value.get_data()
    elif isinstance(value, NameObject) and value.startswith(r"/\376\377"):
        # LaTeX names a radio button's states with the escapes of a UTF-16 string.
        value = value[1:].encode().decode("unicode_escape").encode("latin-1")
    if isinstance(value, bytes):
        value = value.decode("utf-8-sig") if value.startswith(b"\xef\xbb\xbf") else create_string_object(bytes(value))
    if isinstance(value, bytes):
        value = value.decode("utf-8", "replace")
    text = value[1:] if isinstance(value, NameObject) else "" if value is None else str(value)
    return re.sub(r"\r\n?", "\n", text).strip()


def _without_tags(rich: Any) -> str:
    text = re.sub(r"</p>|<br ?/?>", "\n", _text(rich))
    return html.unescape(re.sub(r"<[^<>]*>", "", text)).strip()


def _hidden(annotation: Any) -> str:
    return "hidden " if int(_get(annotation, "/F") or 0) & _HIDDEN else ""


def _shows_something(annotation: Any) -> bool:
    """Whether its stored look has text or a picture, beyond the frame of an empty box."""
    from pypdf.generic import ContentStream, StreamObject

    look = _get(_get(annotation, "/AP"), "/N")
    operations = ContentStream(look, None).operations if isinstance(look, StreamObject) else []
    return any(
        operator in (b"Do", b"INLINE IMAGE") or (operator in (b"Tj", b"TJ") and operands and operands[0])
        for operands, operator in operations
    )


def _paints(contents: object) -> bool:
    painting = (b"f", b"f*", b"F", b"S", b"s", b"B", b"B*", b"b", b"b*", b"sh", b"Do")
    return any(operator in painting for _, operator in getattr(contents, "operations", ()))
