"""Rearrangements of a list or a text. They need no loop and no arithmetic, so they are known by their form."""

import ast
from collections.abc import Iterable, Iterator

from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.containers import spelling
from rlm_harness.audit.flow.machine import Machine
from rlm_harness.audit.flow.trace import Op
from rlm_harness.audit.flow.values import NOTHING, Value, flat

METHODS = frozenset({"insert", "append", "maketrans", "replace"})
"""The only ones that `of_call` and `of_exchanging` match. Most calls are to others, and matching is slow."""


def in_place(m: Machine, node: ast.AST, name: str, holder: Value, places: Value) -> Op:
    """Record an edit of a container, whose items then depend on it."""
    op = m.record("edit", name, node, flat(holder), places)
    for box in v.boxes(holder):
        box.items, box.loose = box.items.plus(guard=op.bit), box.loose.plus(guard=op.bit)
    return op


def overwrite(m: Machine, target: ast.expr) -> None:
    if isinstance(target, ast.Subscript):
        m.trace.overwritten[spelling(target)] = m.origin.step, target.lineno, target.col_offset


def of_assignment(m: Machine, node: ast.Assign) -> None:
    target, value = node.targets[0], _taken(m, node.value)
    parts = target.elts if isinstance(target, ast.Tuple) else [target]
    for part in parts:
        overwrite(m, part)
    match target, value:
        case ast.Name(name), ast.Subscript() | ast.Call(ast.Attribute(_, "pop" | "get")):
            m.taken[name] = value, m.scope.find(name)
        case ast.Name(), ast.ListComp(item, [ast.comprehension(_, source)]) if m.loop:
            _of_rebuilding(m, node, target, item, source)
        case ast.Tuple([ast.Subscript() as a, ast.Subscript() as b]), ast.Tuple([c, d]):
            if _same_holder(a, b) and (spelling(a) == spelling(d) or spelling(b) == spelling(c)):
                in_place(m, node, "swap", m.eval(_holder(a)), _places(m, [a, b]))
        case ast.Subscript(holder, ast.Slice(lower)), _:
            if lower and any(_same_holder(cut, target) for cut in _cuts(m, value)):
                in_place(m, node, "reorder", m.eval(holder), _places(m, [target]))
        case ast.Subscript(), ast.Constant(str(blank)) if len(blank) == 1:
            in_place(m, node, "clear", m.eval(_holder(target)), _places(m, [target]))
        case ast.Subscript(), ast.Subscript() | ast.Call(ast.Attribute(_, "pop" | "get"), [_, *_]):
            if _same_holder(target, value) and spelling(target) != spelling(value) and not renames(target, value):
                name = "move" if _is_pop(value) else "copy"
                in_place(m, node, name, m.eval(_holder(target)), _places(m, [target])).spelling = spelling(value)


def _of_rebuilding(m: Machine, node: ast.Assign, state: ast.expr, item: ast.expr, source: ast.expr) -> None:
    """`state = [state[k] for k in order]` and `state = [table[x] for x in state]`."""
    match item:
        case ast.Subscript(ast.Name() as table, ast.Name() | ast.BinOp()) | ast.Call(ast.Attribute(table, "get")):
            for own, other in ((table, source), (source, table)):
                if isinstance(other, ast.Name) and _same_holder(own, state):
                    in_place(m, node, "rebuild", m.eval(_holder(state)), flat(m.eval(other)))


def of_call(m: Machine, node: ast.Call) -> None:
    match node:
        case ast.Call(ast.Attribute(target, "insert" | "append"), [*at, item]):
            match _taken(m, item):
                case ast.Call(ast.Attribute(source, "pop")) if _same_holder(target, source):
                    if at or spelling(target) != spelling(source):
                        places = flat(_places(m, [target, source]), *map(m.eval, at))
                        in_place(m, node, "move", m.eval(_holder(target)), places)


def of_joining(m: Machine, node: ast.expr, terms: list[ast.expr], result: Value) -> Value:
    """Slices of one thing are joined, with a part of it or something else between them."""
    terms = [_taken(m, term.value if isinstance(term, ast.Starred) else term) for term in terms]
    cuts = [term for term in terms if _is_cut(term)]
    if len(cuts) < 2 or not _same_holder(cuts[0], cuts[-1]):
        return result
    between = terms[terms.index(cuts[0]) + 1 : terms.index(cuts[-1])]
    if not between:
        return result
    # Excerpts are set apart by fixed texts, or have bounds that owe nothing to each other.
    quoted = any(isinstance(term, ast.Constant | ast.JoinedStr) for term in between)
    inner = [cut for term in between for cut in _cuts(m, term) if _same_holder(cut, cuts[0])]
    own = not quoted and any(_bounds(cut) & _bounds(cuts[0]) and _bounds(cut) & _bounds(cuts[-1]) for cut in inner)
    holder, places = flat(m.eval(_holder(cuts[0]))), _places(m, cuts)
    return result.plus(guard=m.record("edit", "reorder" if own else "overwrite", node, holder, places).bit)


def of_choice(m: Machine, node: ast.IfExp, result: Value) -> Value:
    """`b if x == a else a if x == b else x`."""
    match node:
        case ast.IfExp(ast.Compare(_, [ast.Eq()], [a]), b, ast.IfExp(ast.Compare(_, [ast.Eq()], [c]), d)):
            if spelling(a) == spelling(d) and spelling(b) == spelling(c):
                return result.plus(guard=m.record("edit", "exchange", node, flat(result), flat(m.eval(a))).bit)
    return result


def of_branch(m: Machine, node: ast.If) -> None:
    """`if place == source: place = target`, for each move."""
    match node:
        case ast.If(
            ast.Compare(a, [ast.Eq()], [b]), [ast.Assign([ast.Name(name)], ast.Name() | ast.Subscript() as new)]
        ):
            others = [side for side in (a, b) if spelling(side) != name]
            if m.loop and len(others) == 1 and spelling(others[0]) != spelling(new):
                source, place = flat(m.eval(others[0])), m.scope.find(name) or NOTHING
                if m.varies(source) and m.varies(flat(m.eval(new))):
                    m.bind(name, place.plus(guard=m.record("edit", "move", node.test, flat(place), source).bit))


def of_table(m: Machine, node: ast.Dict, result: Value) -> Value:
    """`{a: b, b: a}`, `{a: state[b], b: state[a]}` and `{**state, a: state[b]}`."""
    match node:
        case ast.Dict([None, *_], [state, *items]):
            if copied := [item for item in items if isinstance(item, ast.Subscript) and _same_holder(item, state)]:
                in_place(m, node, "copy", result, _places(m, copied))
        case ast.Dict([ast.expr() as a, ast.expr() as b], [c, d]):
            if spelling(a) == spelling(d) and spelling(b) == spelling(c):
                in_place(m, node, "exchange", result, flat(result))
            elif _same_holder(c, d) and [spelling(getattr(x, "slice", x)) for x in (d, c)] == [
                spelling(a),
                spelling(b),
            ]:
                in_place(m, node, "swap", result, _places(m, [c, d]))
    return result


def of_exchanging(m: Machine, node: ast.Call, result: Value) -> Value:
    """`maketrans(a + b, b + a)`, and `replace(a, spare).replace(b, a).replace(spare, b)`."""
    match node:
        case ast.Call(ast.Attribute(_, "maketrans"), [ast.BinOp(a, _, b), ast.BinOp(c, _, d)]):
            pairs = [(a, d), (b, c)]
        case ast.Call(
            ast.Attribute(
                ast.Call(ast.Attribute(ast.Call(ast.Attribute(_, "replace"), [a, spare])), [b, c]), "replace"
            ),
            [again, d],
        ):
            pairs = [(a, c), (b, d), (spare, again)]
        case _:
            return result
    if any(spelling(one) != spelling(other) for one, other in pairs):
        return result
    return result.plus(guard=m.record("edit", "exchange", node, flat(result), flat(m.eval(a), m.eval(b))).bit)


def of_substitution(m: Machine, node: ast.AST, result: Value, subject: Value, old: Value, new: Value) -> Value:
    """One symbol of the problem takes the place of another, as it does not when a blank is filled or noise removed."""
    symbols = all(side.flags & (v.SYMBOL | v.QUESTION) for side in (old, new)) and not new.flags & v.REPLY
    if (symbols or old.flags & new.flags & v.REPLY) and subject.flags & (v.QUESTION | v.REPLY):
        result.guard |= m.record("edit", "substitute", node, subject, flat(old, new)).bit
    return result


def _taken(m: Machine, node: ast.expr) -> ast.expr:
    """The access that a variable stands for, if it was last set to an item or a slice."""
    if isinstance(node, ast.Name) and node.id in m.taken:
        access, value = m.taken[node.id]
        if m.scope.find(node.id) is value:
            return access
    return node


def _is_pop(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "pop"


def _is_cut(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice)


def _bounds(cut: ast.expr) -> set[str]:
    parts = ast.walk(cut.slice) if isinstance(cut, ast.Subscript) else ()
    return {spelling(part) for part in parts if isinstance(part, ast.Name | ast.Constant)}


def renames(target: ast.AST, source: ast.AST) -> bool:
    """`record[key.lower()] = record.pop(key)`."""
    match target, source:
        case ast.Subscript(_, new), ast.Subscript(_, ast.Name(old)) | ast.Call(_, [ast.Name(old), *_]):
            spelled = isinstance(new, ast.Call | ast.JoinedStr)
            return spelled and any(isinstance(part, ast.Name) and part.id == old for part in ast.walk(new))
    return False


def _holder(node: ast.expr) -> ast.expr:
    while True:
        match node:
            case ast.Subscript(inner) | ast.Call(ast.Attribute(inner, "pop" | "get")):
                node = inner
            case _:
                return node


def _same_holder(a: ast.expr, b: ast.expr) -> bool:
    a, b = _holder(a), _holder(b)
    return isinstance(a, ast.Name | ast.Attribute) and type(a) is type(b) and spelling(a) == spelling(b)


def _cuts(m: Machine, node: ast.expr) -> Iterator[ast.expr]:
    return filter(_is_cut, (_taken(m, part) for part in ast.walk(node) if isinstance(part, ast.expr)))


def _places(m: Machine, accesses: Iterable[ast.expr]) -> Value:
    keys = []
    for node in accesses:
        while isinstance(node, ast.Subscript):
            keys.append(m.eval(node.slice))
            node = node.value
    return flat(NOTHING, *keys)
