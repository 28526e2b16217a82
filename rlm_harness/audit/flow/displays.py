"""List, set and dict displays, and comprehensions."""

import ast
from collections.abc import Callable
from typing import Any

from rlm_harness.audit.flow import edits, instances
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.machine import Machine
from rlm_harness.audit.flow.targets import assign, never_turned
from rlm_harness.audit.flow.values import NOTHING, Box, Scope, Value, flat, join

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_KINDS = {ast.List: "list", ast.Tuple: "tuple", ast.Set: "set", ast.SetComp: "set", ast.DictComp: "dict"}
_LONG_TABLE = 40


def _sequence(m: Machine, node: ast.List | ast.Tuple | ast.Set) -> Value:
    source = _source(m, node)
    box = Box(_KINDS[type(node)])
    parts = [m.eval(part) for part in node.elts]
    if source:
        parts = [_from(source, part) for part in parts]
    elif len(parts) in (2, 3) and all(type(part.const) is int and abs(part.const) <= 2 for part in parts):
        parts = [part.plus(v.VECTOR) for part in parts] if len(parts) == 2 else parts
    spread = len(parts) > _LONG_TABLE or any(isinstance(part, ast.Starred) for part in node.elts)
    for index, part in enumerate(parts):
        box.put(part, v.UNKNOWN if spread else index)
    return edits.of_joining(m, node, node.elts, _made(m, node, box)) if spread else Value(refs=(box,))


def _made(m: Machine, node: ast.AST, box: Box) -> Value:
    """A set of the data's items drops their repeats, however it is written."""
    distinct = box.kind == "set" and flat(box.items).flags & (v.QUESTION | v.MODEL)
    return Value(work=m.record("distinct", "", node, flat(box.items)).bit if distinct else 0, refs=(box,))


def _dict(m: Machine, node: ast.Dict) -> Value:
    box, source = Box("dict"), _source(m, node) & v.QUESTION
    for key_node, value_node in zip(node.keys, node.values, strict=True):
        value = m.eval(value_node)
        if key_node is None:
            for other in v.boxes(value):
                box.put(v.part_of(value, other.items))
                box.keys = join(box.keys, other.keys)
            continue
        key = m.eval(key_node)
        box.put(_from(source, value) if source else value, key.const)
        box.keys = join(box.keys, key)
    return edits.of_table(m, node, Value(refs=(box,)))


def _from(source: int, part: Value) -> Value:
    return Value(part.flags & ~(v.STEP | v.VECTOR | v.REPLY) | source, part.work, part.guard, part.refs)


def _source(m: Machine, node: ast.AST) -> int:
    """Whether a display of literals copies the question's data."""
    numbers: list[float] = []
    pending: list[ast.AST] = [node]
    while pending and len(numbers) < _LONG_TABLE:
        match pending.pop():
            case ast.Constant(value) | ast.UnaryOp(ast.USub(), ast.Constant(value)):
                if isinstance(value, int | float) and not isinstance(value, bool):
                    numbers.append(value)
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts) | ast.Dict(_, parts):
                pending += reversed(parts)
            case _:
                return 0
    return 0 if all(abs(number) <= 2 for number in numbers[:25]) and len(numbers) < 25 else m.known.numbers(numbers)


def comprehension(m: Machine, node: Comprehension, first: Value | None = None) -> Value:
    box = Box(_KINDS.get(type(node), "list"))
    outer, guard, loop = m.scope, m.guard, m.loop
    first = first or m.eval(node.generators[0].iter)
    if never_turned(m, node):
        return Value(refs=(box,))
    m.scope = Scope(outer)
    m.scope.elsewhere = _bound_outside(outer, node)
    before = len(m.calls), m.scope.elsewhere.copy()
    _turn(m, node, first, box)
    if m.loop and m.loop.visits == 1 and (len(m.calls) != before[0] or before[1]):
        # A function or a `:=` can carry state from one item to the next.
        for inner in m.loop.outwards():
            if inner is loop:
                break
            inner.visits -= 1
        m.guard, m.loop = guard, loop
        _turn(m, node, first, box)
    m.scope, m.guard, m.loop = outer, guard, loop
    return _made(m, node, box)


def _bound_outside(outer: Scope, node: Comprehension) -> dict[str, Scope]:
    """The names that `:=` binds outside the comprehension."""
    heads = [node.value] if isinstance(node, ast.DictComp) else [node.elt]
    heads += [test for generator in node.generators for test in generator.ifs]
    return {head.target.id: outer for head in heads if isinstance(head, ast.NamedExpr)}


def _turn(m: Machine, node: Comprehension, first: Value, box: Box) -> None:
    for index, generator in enumerate(node.generators):
        source = m.eval(generator.iter) if index else first
        item = instances.iterated(m, node, source)
        m.enter("for", generator.iter if index else node, flat(item))
        m.guard |= item.guard
        assign(m, generator.target, m.turn(generator.target, item))
        for condition in generator.ifs:
            test = m.eval(condition)
            m.guard |= test.work | test.guard
    if isinstance(node, ast.DictComp):
        box.keys = join(box.keys, m.guarded(m.eval(node.key)))
    value = m.guarded(m.eval(node.value if isinstance(node, ast.DictComp) else node.elt))
    box.put(value if value is not NOTHING else Value())


DISPLAYS: dict[type, Callable[[Machine, Any], Value]] = {
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), _sequence),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), comprehension),
    ast.Dict: _dict,
}
