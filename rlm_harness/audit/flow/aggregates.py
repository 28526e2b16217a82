"""Functions that reduce a collection to a number, an extreme or an order."""

from itertools import islice

from rlm_harness.audit.flow import instances
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.machine import Machine
from rlm_harness.audit.flow.use import Use
from rlm_harness.audit.flow.values import NOTHING, Value, flat, join

_CONTENT = v.QUESTION | v.MODEL | v.CANDIDATE | v.COUNT | v.POSITION


def total(m: Machine, use: Use, name: str = "sum") -> Value:
    item = instances.iterated(m, use.node, use.first)
    if v.is_container(item) and not item.flags & v.NUMBER and not any(box.cls for box in v.boxes(item)):
        return v.container("list", v.elements(item))
    item = flat(item)
    if item.flags & v.TRUTH or (not item.flags & _CONTENT and item.guard and not item.flags & (v.OWN | v.RETYPED)):
        return counted(m, use, "tally", Value(item.flags & ~v.NUMBER, item.work & m.deciding, item.guard))
    op = m.record("aggregate", name, use.node, item)
    return Value(item.flags & v.SOURCES & ~(v.PARSED | v.STEP) | v.NUMBER, item.work | op.bit, item.guard)


def counted(m: Machine, use: Use, name: str, subject: Value, sought: Value = NOTHING) -> Value:
    op = m.record("count", name, use.node, subject, sought)
    return Value(
        v.COUNT | v.NUMBER, op.bit | subject.work & m.moving & ~m.placed, subject.guard | subject.work & m.deciding
    )


def length(m: Machine, use: Use) -> Value:
    """A position, unless the collection holds what a search or a test picked out."""
    subject = use.first
    if subject.refs and (own := instances.special(m, use.node, subject, "__len__", [])):
        return own
    inner = v.join_all(box.keys if box.kind == "dict" else box.items for box in v.boxes(subject))
    if not (subject.work or subject.guard or inner.work or inner.guard or inner.flags & v.QUESTION):
        return Value(v.POSITION | v.NUMBER)
    sifted = any(op.kind == "scan" and op.name == "sub" for op in islice(m.trace.members(subject.work), 1))
    work = subject.work | inner.work if v.is_container(subject) or sifted else 0
    whole = Value(flat(subject).flags, work, subject.guard | inner.guard)
    op = m.record("count", "len" if subject.refs or sifted else "size", use.node, whole)
    return Value(v.POSITION | v.NUMBER, op.bit, whole.guard)


def ranked(m: Machine, use: Use, name: str) -> Value:
    """The items that `min`, `max` or `sorted` chose or ordered."""
    several = len(use.args) > 1 and name != "sorted"
    item = v.join_all(use.args) if several else instances.iterated(m, use.node, use.first)
    key = use.keywords.get("key", NOTHING)
    by = m.repeat(use.node, key, item) if key.refs else item
    for box in () if key.refs else v.boxes(by):
        if box.kind == "tuple" and 0 in box.fields:
            by = v.part_of(by, box.get(0))
            break
    by = flat(by)
    other = flat(use.args[1]) if several else NOTHING
    op = m.record("aggregate", name, use.node, flat(use.first) if several and not key.refs else by, other)
    chosen = item.plus(guard=op.bit | by.work | by.guard) if key.refs else item.plus(work=op.bit)
    chosen.const = v.UNKNOWN
    return join(chosen, use.keywords.get("default", NOTHING))


def fold(m: Machine, use: Use, function: Value, items: Value, start: Value) -> Value:
    item = instances.iterated(m, use.node, items)
    loop = m.enter("map", use.node, flat(item))
    item = m.turn(use.node, item)
    state = item if start is NOTHING else start
    for _ in range(2):
        state = join(state, m.call(use.node, function, [state, item]))
    m.leave(loop)
    return state
