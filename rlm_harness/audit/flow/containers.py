"""Reading and changing containers, with the record that tells a moved piece from a stored result."""

import ast
from functools import lru_cache

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.instances import special
from rlm_harness.audit.flow.machine import Machine
from rlm_harness.audit.flow.trace import Kind, Op
from rlm_harness.audit.flow.values import NOTHING, UNKNOWN, Value, flat, join

_DATA = v.QUESTION | v.MODEL


def read(m: Machine, node: ast.AST, holder: Value, key: Value) -> Value:
    held = v.boxes(holder)
    if held and (result := special(m, node, holder, "__getitem__", [key])) is not None:
        return result
    part = v.join_all(box.get(key.const) for box in held)
    if held and (made := special(m, node, holder, "__missing__", [key])):
        part = join(part, made)
    if not held or holder.flags & v.TEXT:
        single = v.CHARACTER if holder.flags & v.TEXT and key.const is UNKNOWN else 0
        part = join(
            part, Value(holder.flags | single, refs=tuple(ref for ref in holder.refs if type(ref) is v.External))
        )
    part = v.part_of(holder, part)
    if key.const is not UNKNOWN and not key.flags & v.QUESTION:
        if key.const in (0, -1) and any(box.kind == "list" for box in held):
            m.trace.ends |= part.work | part.guard
        return part
    given, key = key, flat(key)
    m.use_as_key(key, holder)
    op = _access(m, "read", node, holder, key)
    op.key = given
    if m.varies(key):
        m.moving |= op.bit
    m.placed |= op.bit
    flags = 0
    if key.flags & _DATA and not flat(part).flags & _DATA:
        # A table in the code translates the data.
        weighs = part.flags & v.NUMBER and part.flags & (v.OWN | v.COMMON | v.RETYPED) and not part.work & ~m.placed
        flags = key.flags & _DATA | v.WEIGHT if weighs else 0
        if key.flags & v.CHARACTER and part.flags & (v.SYMBOL | v.MARK) and not part.flags & v.WORD:
            part = part.plus(work=m.record("convert", "table", node, key).bit)
    guard = part.guard if m.loop or not key.flags & v.QUESTION else part.guard | op.bit
    if key.flags & v.POSITION:
        guard |= key.guard
    guard |= (key.work | key.guard) & m.deciding
    # The key's own reads go along, so that following links shows as a carried read.
    const = part.const if key.const is not UNKNOWN else UNKNOWN
    return Value(part.flags | flags, part.work | op.bit | key.work & m.placed, guard, part.refs, const)


def cut(m: Machine, node: ast.AST, holder: Value, bounds: Value) -> Value:
    m.use_as_key(bounds, holder)
    result = Value(holder.flags, holder.work, holder.guard, holder.refs)
    if v.is_container(holder):
        result.refs = (v.Box("list", v.join_all(box.items for box in v.boxes(holder))),)
    if m.loop and bounds.flags & (_DATA | v.CANDIDATE) and m.varies(bounds):
        result.work |= m.record("splice", "", node, holder, bounds).bit
    return result


def write(m: Machine, node: ast.AST, holder: Value, key: Value, value: Value) -> None:
    if special(m, node, holder, "__setitem__", [key, value]) is not None:
        return
    given, key = key, flat(key)
    m.use_as_key(key)
    if m.loop and (m.varies(key) or holder.work & m.placed):
        value = value.plus(work=_store(m, node, holder, given, value, "set").bit)
    value = m.guarded(value)
    for box in v.boxes(holder):
        box.put(value, given.const)
        if box.kind in ("dict", "opaque"):
            box.keys = join(box.keys, m.guarded(key))


def add(m: Machine, node: ast.AST, holder: Value, value: Value) -> None:
    """Append to a container."""
    if m.loop and holder.work & m.placed:
        group = m.record("group", "", node, value, holder)
        keys = 0
        for source in _reads(m, holder):
            keys |= source.inputs if source.b & v.NUMBER and source.b & v.QUESTION else 0
        value = value.plus(work=_store(m, node, holder, NOTHING, value, "add").bit | group.bit, guard=keys)
    value = m.guarded(value)
    for box in v.boxes(holder):
        box.put(value)


def replace(m: Machine, node: ast.AST, holder: Value, bounds: Value, value: Value) -> None:
    """Assign to a slice."""
    items = v.elements(value)
    if m.varies(bounds) and bounds.flags & _DATA:
        items = items.plus(work=m.record("splice", "in place", node, flat(value), bounds).bit)
    add(m, node, holder, items)


def remove(m: Machine, node: ast.AST, holder: Value, key: Value = NOTHING) -> Value:
    """Take an item out, and return it."""
    held = v.boxes(holder)
    if m.loop and (m.varies(key) or holder.work & m.placed):
        _access(m, "remove", node, holder, key)
    if any(box.kind in ("dict", "opaque") for box in held) and key is not NOTHING:
        return read(m, node, holder, key)
    if m.loop and key is NOTHING:
        m.record("pop", "", node, flat(holder))
    for box in held:
        box.loose = box.items = m.guarded(box.items)
    if m.varies(key):
        return read(m, node, holder, key)
    return v.part_of(holder, v.join_all(box.items for box in held)) if held else v.elements(holder)


def _access(m: Machine, kind: Kind, node: ast.AST, holder: Value, key: Value) -> Op:
    op = m.record(kind, "", node, Value(flat(holder).flags, holder.work & m.placed), key)
    op.boxes = op.boxes.union(v.boxes(holder))
    if m.loop and not op.spelling:
        op.spelling = _spelled(m, node)
    if kind == "remove":
        op.boxes = op.boxes.union(*(outer.boxes for outer in _reads(m, holder)))
    return op


def _reads(m: Machine, value: Value) -> list[Op]:
    """The reads in this loop that led to the value."""
    start = m.loop.start if m.loop else 0
    return list(m.trace.members((value.work & m.placed) >> start << start))


def _store(m: Machine, node: ast.AST, holder: Value, key: Value, value: Value, how: str) -> Op:
    """Named `move` when the value was read from another place in the same container."""
    path = _reads(m, holder)
    targets = frozenset(v.boxes(holder)).union(*(op.boxes for op in path))
    own = {_spelled(m, node), *(op.spelling for op in path + _reads(m, flat(key)))}
    whole = flat(value)
    sources = [op for op in _reads(m, whole) if op.boxes & targets and op.b & v.VARIES]
    moved = any(op.spelling not in own and op.key is not key for op in sources)
    op = m.record("write", "move" if moved else how, node, value if value.const is not UNKNOWN else whole, flat(holder))
    op.boxes |= targets
    op.spelling = _spelled(m, node)
    return op


def _spelled(m: Machine, node: ast.AST) -> str:
    """The same words mean the same place only within one function."""
    return f"{id(next(reversed(m.frames), None))} {spelling(node)}"


@lru_cache(maxsize=512)
def spelling(node: ast.AST) -> str:
    """The same for `table[key]` and `table.get(key)`."""
    match node:
        case ast.Subscript(holder, key) | ast.Call(ast.Attribute(holder), [key, *_]):
            return f"{spelling(holder)}[{spelling(key)}]"
        case ast.Name(name):
            return name
        case ast.Attribute(holder, name):
            return f"{spelling(holder)}.{name}"
    return ast.dump(node)
