"""Methods of texts, patterns and containers, known by name since the receiver's type may not be."""

import ast
import re
from collections.abc import Callable

from rlm_harness.audit.flow import aggregates, containers, edits, names, operators, standard
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.machine import Machine
from rlm_harness.audit.flow.targets import submit
from rlm_harness.audit.flow.use import Use, is_callable, pass_through
from rlm_harness.audit.flow.values import NOTHING, TEXT, Value, flat, join

_SHAPES = v.SYMBOL | v.MARK | v.WORD
_OPERATOR = re.compile(r"^ ?(?:\*\*?|%|//|and|or|not|[!=<>]=) ?$|\\\d\)? ?(?:\*|%|[!=]=)|^(?:not )?[\w.]+\(\\\d")
_BLANK = re.compile(r"\{\{|\}\}|(\{\w*\}|\$\w+)")
_TAKES_THE_REST = re.compile(r"(?:\\S|\.|\[[^ ]{3,}\])[+*]")
"""A pattern with an open end cuts a whole word out of a text, and does not test for a part."""
_FOLDED = ("lower", "upper", "strip", "title", "capitalize")


def call(m: Machine, receiver: Value, name: str, use: Use) -> Value:
    if name in names.TEXT_METHODS:
        if name in ("encode", "decode") and isinstance(receiver.const, str | bytes):
            return receiver
        if name in _FOLDED and isinstance(receiver.const, str) and not use.args:
            return Value(receiver.flags, const=getattr(receiver.const, name)())
        return flat(receiver).as_a(TEXT | receiver.flags & _SHAPES)
    if name in names.PATTERN_METHODS and (name != "split" or _splits_by_pattern(receiver, use)):
        return pattern(m, receiver, name, use)
    if name in names.SPLITTING_METHODS:
        shapes = receiver.flags & _SHAPES if receiver.const is not v.UNKNOWN else 0
        return v.container("list", flat(receiver).as_a(TEXT | shapes))
    if name in names.POSITION_METHODS:
        place = _position(m, receiver, flat(use.first))
        named = use.first.flags & v.RETYPED and v.boxes(receiver) and flat(receiver).flags & v.REPLY
        return place.plus(work=m.record("place", "", use.node, use.first).bit) if named else place
    if name in names.TEST_METHODS:
        shape = v.SYMBOL if name in names.LETTER_TESTS else v.MARK if name in names.DIGIT_TESTS else 0
        sought = Value(shape, const=name) if shape else use.first
        return operators.compare(m, use.node, name, receiver, sought)
    if handler := _METHODS.get(name):
        return handler(m, receiver, use)
    whole = flat(receiver)
    if name in names.ARRAY_ARITHMETIC and receiver.flags & v.ARRAY:
        return operators.arithmetic(m, use.node, "Mult", receiver, use.first if use.args else receiver)
    return v.opaque(flat(whole, pass_through(m, use)), whole.flags & v.NUMBER)


def _position(m: Machine, receiver: Value, sought: Value) -> Value:
    """Looking data up in a fixed alphabet, as in `"abcdefgh".index(file)`, reads it as a number."""
    data = v.QUESTION | v.MODEL
    decodes = sought.flags & data and sought.const is v.UNKNOWN and not flat(receiver).flags & data
    flags = v.NUMBER | (sought.flags & data if decodes else v.POSITION)
    # Where an item lies depends on the edits that put it there.
    held = flat(receiver)
    arranged = held.work if any(box.kind == "tuple" for box in v.boxes(receiver)) else 0
    return Value(
        flags,
        (sought.work | arranged) & m.moving & ~m.placed,
        (held.work | held.guard) & m.edits | sought.work & m.deciding,
    )


def _splits_by_pattern(receiver: Value, use: Use) -> bool:
    """`pattern.split(text)`, as against `text.split(separator)`."""
    data = v.QUESTION | v.REPLY
    return receiver.const is not v.UNKNOWN and use.first.const is v.UNKNOWN and bool(use.first.flags & data)


def pattern(m: Machine, regex: Value, name: str, use: Use) -> Value:
    if name in ("sub", "subn"):
        change, subject = use.arg(0, "repl"), flat(use.arg(1, "string"))
        if is_callable(change):
            change = m.repeat(use.node, change, subject.as_a(TEXT))
        result = edits.of_substitution(m, use.node, _rewritten(m, use, subject, change), subject, regex, flat(change))
        if change.const == "" and regex.flags & v.SYMBOL and not regex.flags & v.WORD:
            result.work |= m.record("scan", name, use.node, subject, regex).bit
        return _as_python(m, use, result, change)
    subject = flat(use.arg(0, "string")).as_a(TEXT)
    if name in ("search", "match", "fullmatch"):
        if regex.flags & v.FRAGMENT and not _TAKES_THE_REST.search(str(regex.const)):
            subject.guard |= operators.compare(m, use.node, "search", subject, regex).guard
        return subject
    if name != "split" and regex.flags & (v.SYMBOL | v.MARK) and not regex.flags & v.WORD:
        subject.work |= m.record("scan", name, use.node, subject, regex).bit
    return v.container("list", subject)


def _rewritten(m: Machine, use: Use, subject: Value, change: Value) -> Value:
    result = m.text(subject, change)
    if m.loop:
        result.work |= m.record("rewrite", "", use.node, subject, flat(change)).bit
    return result


def _replace(m: Machine, receiver: Value, use: Use) -> Value:
    texts = [value.const for value in (receiver, *use.args)]
    fixed = len(texts) == 3 and all(isinstance(text, str) and len(text) < 300 for text in texts)
    if fixed and not receiver.flags & v.QUESTION:
        return Value(receiver.flags, const=texts[0].replace(texts[1], texts[2]))
    subject, new = flat(receiver), use.arg(1)
    result = edits.of_substitution(m, use.node, _rewritten(m, use, subject, new), subject, use.first, new)
    return _as_python(m, use, result, new)


def _as_python(m: Machine, use: Use, result: Value, new: Value) -> Value:
    """Whoever writes Python's operators into a text takes it for an expression."""
    spells = isinstance(new.const, str) and _OPERATOR.search(new.const)
    return result.plus(guard=m.record("rewrite", "operator", use.node, result).bit) if spells else result


def _translate(m: Machine, receiver: Value, use: Use) -> Value:
    table = use.everything
    result = edits.of_substitution(m, use.node, m.text(receiver, table), flat(receiver), table, table)
    # A table of marks alone only cleans a text.
    return result if table.flags & v.MARK else m.converted(use.node, "table", result)


def _calendar(m: Machine, receiver: Value, use: Use) -> Value:
    return m.converted(use.node, "calendar", flat(receiver).as_a(v.NUMBER))


def _strftime(m: Machine, receiver: Value, use: Use) -> Value:
    derived = use.first.const in ("%A", "%a", "%j", "%U", "%V", "%w")
    return m.text(_calendar(m, receiver, use) if derived else receiver)


def _format(m: Machine, receiver: Value, use: Use) -> Value:
    text = m.text(receiver, use.everything)
    if isinstance(receiver.const, str):
        m.templates[text] = _BLANK.sub(lambda found: names.BLANK if found[1] else found[0][0], receiver.const)
    return text


def _format_map(m: Machine, receiver: Value, use: Use) -> Value:
    return m.text(receiver, use.everything, containers.read(m, use.node, use.first, Value(v.TEXT, const="")))


def _join(m: Machine, receiver: Value, use: Use) -> Value:
    match v.boxes(use.first):
        case [box] if isinstance(receiver.const, str) and box.loose is NOTHING and box.fields:
            parts = [part.const for part in box.fields.values()]
            if all(isinstance(part, str) for part in parts) and sum(map(len, [receiver.const * 40, *parts])) < 100_000:
                return Value(box.items.flags, const=receiver.const.join(parts))
    return m.text(receiver, v.elements(use.first))


def _count(m: Machine, receiver: Value, use: Use) -> Value:
    name = "items" if v.is_container(receiver) else "count"
    return aggregates.counted(m, use, name, flat(receiver), use.first)


def _append(m: Machine, receiver: Value, use: Use) -> Value:
    containers.add(m, use.node, receiver, use.args[-1] if use.args else NOTHING)
    return NOTHING


def _insert(m: Machine, receiver: Value, use: Use) -> Value:
    containers.write(m, use.node, receiver, Value(use.first.flags, use.first.work), use.arg(1))
    if use.first.const != 0:
        edits.in_place(m, use.node, "insert", receiver, flat(use.first))
    return NOTHING


def _add(m: Machine, receiver: Value, use: Use) -> Value:
    containers.add(m, use.node, receiver, v.join_all(use.args))
    return NOTHING


def _extend(m: Machine, receiver: Value, use: Use) -> Value:
    containers.add(m, use.node, receiver, v.elements(use.first))
    return NOTHING


def _update(m: Machine, receiver: Value, use: Use) -> Value:
    held = v.boxes(receiver)
    match use.node:
        case ast.Call(ast.Attribute(ast.Name(names.ANSWER_VARIABLE))):
            given = [use.keywords.get("content"), *(box.fields.get("content") for box in v.boxes(use.first))]
            for content in filter(None, given):
                submit(m, use.node, flat(content))
    if any(box.kind == "set" for box in held):
        return _extend(m, receiver, use)
    if any(box.items.flags & v.COUNT for box in held):
        for box in held:
            box.keys = join(box.keys, v.elements(use.first))
    else:
        standard.update(m, use, receiver)
    return NOTHING


def _pop(m: Machine, receiver: Value, use: Use) -> Value:
    return join(containers.remove(m, use.node, receiver, use.first), use.arg(1))


def _get(m: Machine, receiver: Value, use: Use) -> Value:
    if not use.args:
        return v.elements(receiver)
    return join(containers.read(m, use.node, receiver, use.first), use.arg(1))


def _setdefault(m: Machine, receiver: Value, use: Use) -> Value:
    for box in v.boxes(receiver):
        box.put(m.guarded(use.arg(1)), use.first.const)
        box.keys = join(box.keys, m.guarded(flat(use.first)))
    return containers.read(m, use.node, receiver, use.first)


def _values(receiver: Value) -> Value:
    held = v.boxes(receiver)
    return v.part_of(receiver, v.join_all(box.items for box in held)) if held else receiver


def _pairs(m: Machine, receiver: Value, use: Use) -> Value:
    return v.container("list", v.sequence("tuple", [v.elements(receiver), _values(receiver)]))


def _most_common(m: Machine, receiver: Value, use: Use) -> Value:
    counts = flat(_values(receiver))
    return _pairs(m, receiver, use).plus(guard=m.record("aggregate", "max", use.node, counts).bit)


def _sort(m: Machine, receiver: Value, use: Use) -> Value:
    item = aggregates.ranked(m, Use(use.node, [receiver], use.keywords), "sorted")
    for box in v.boxes(receiver):
        box.put(item)
    return NOTHING


def _rotate(m: Machine, receiver: Value, use: Use) -> Value:
    bit = m.record("splice", "rotate", use.node, flat(receiver), flat(use.first)).bit
    for box in v.boxes(receiver):
        box.put(Value(work=bit))
    return NOTHING


def _set_operation(operator: str) -> Callable[[Machine, Value, Use], Value]:
    return lambda m, receiver, use: operators.binary(
        m, use.node, operator, v.container("set", v.elements(receiver)), v.join_all(use.args)
    )


def _reduction(name: str) -> Callable[[Machine, Value, Use], Value]:
    reduce = aggregates.ranked if name in ("min", "max") else aggregates.total
    return lambda m, receiver, use: reduce(m, Use(use.node, [receiver], {}), name)


def _map(m: Machine, receiver: Value, use: Use) -> Value:
    """A pool's `map` is given the items, and a column's holds them."""
    args = use.args if len(use.args) > 1 else [use.first, receiver]
    return standard.STANDARD["builtins.map"](m, Use(use.node, args, {}))


def _submit(m: Machine, receiver: Value, use: Use) -> Value:
    return m.call(use.node, use.first, use.args[1:], use.keywords)


_METHODS: dict[str, Callable[[Machine, Value, Use], Value]] = {
    "replace": _replace,
    "translate": _translate,
    "maketrans": lambda m, r, use: (
        Value(v.MARK) if r.const == "" else v.opaque(flat(r, use.everything), r.flags & v.MARK)
    ),
    "strftime": _strftime,
    "format_map": _format_map,
    **dict.fromkeys(names.CALENDAR_METHODS, _calendar),
    "join": _join,
    "count": _count,
    "add": _add,
    "insert": _insert,
    "update": _update,
    "get": _get,
    "__getitem__": _get,
    "setdefault": _setdefault,
    "sort": _sort,
    "rotate": _rotate,
    **dict.fromkeys(("bit_length", "bit_count"), lambda m, receiver, use: flat(receiver).as_a(v.NUMBER)),
    "submit": _submit,
    "map": _map,
    "apply": _map,
    "keys": lambda m, receiver, use: v.container("set", v.elements(receiver)),
    "values": lambda m, receiver, use: v.container("list", _values(receiver)),
    "union": _set_operation("BitOr"),
    "difference": _set_operation("Sub"),
    "intersection": _set_operation("BitAnd"),
    "symmetric_difference": _set_operation("BitXor"),
    "items": _pairs,
    "most_common": _most_common,
    **dict.fromkeys(("append", "appendleft", "put", "write", "write_text", "writelines"), _append),
    **dict.fromkeys(("extend", "extendleft"), _extend),
    **dict.fromkeys(("pop", "popleft", "remove", "discard"), _pop),
    **dict.fromkeys(("copy", "result", "tolist", "reshape", "astype", "flatten", "open"), lambda m, r, use: r),
    **dict.fromkeys(("format", "substitute"), _format),
    **{name: _reduction(name) for name in ("sum", "mean", "prod", "min", "max", "median", "std", "nunique")},
    **{prefix + name: _reduction(name) for prefix in ("arg", "idx") for name in ("min", "max")},
}
