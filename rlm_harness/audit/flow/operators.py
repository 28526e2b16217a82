"""Binary operators and comparisons: which of them handle text, and which compute."""

import ast
from itertools import islice

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.instances import special
from rlm_harness.audit.flow.machine import Machine
from rlm_harness.audit.flow.values import NUMBER, SOURCES, TEXT, UNKNOWN, Value, flat, join

_SET_OPERATORS = ("Sub", "BitAnd", "BitXor", "BitOr")
_NEED_A_NUMBER = ("Add", "Div", "BitOr")
_LONGEST_FOLDED = 100_000
_MOST_INSPECTED = 200
_DATA = v.QUESTION | v.MODEL | v.CANDIDATE | v.COUNT


def binary(m: Machine, node: ast.AST, name: str, a: Value, b: Value) -> Value:
    if a.refs or b.refs:
        result = special(m, node, a, names.SPECIAL_METHODS[name], [b])
        if result is not None:
            return result
        if (v.is_container(a) and not a.flags & NUMBER) or (v.is_container(b) and not b.flags & NUMBER):
            return _of_containers(m, node, name, a, b)
    if a.flags & (TEXT | NUMBER) == TEXT or b.flags & (TEXT | NUMBER) == TEXT:
        if name in ("Add", "Mod", "Mult", "Div"):
            return _of_texts(m, name, a, b)
    elif name in _NEED_A_NUMBER and not (a.flags | b.flags) & (NUMBER | v.PARSED | v.ARRAY | v.TRUTH):
        return join(a, b)
    return arithmetic(m, node, name, a, b)


def arithmetic(m: Machine, node: ast.AST, name: str, a: Value, b: Value) -> Value:
    if name == "Pow" and a.const == 10 and b.const is not UNKNOWN:
        return Value(NUMBER | v.OWN, const=1e9)
    a, b = _traced(a), _traced(b)
    flags = (a.flags | b.flags) & SOURCES
    if flags & v.ARRAY:
        loop = m.enter("map", node)
        op = m.record("arithmetic", name, node, *(m.turn(node, x) if x.flags & v.ARRAY else x for x in (a, b)))
        m.leave(loop)
    else:
        op = m.record("arithmetic", name, node, a, b)
    # Two parsed values may be lists as well as numbers.
    refs = a.refs + b.refs if flags & v.ARRAY or (name == "Add" and not (a.flags | b.flags) & NUMBER) else ()
    scaled = v.STEP | v.VECTOR if name == "Mult" else v.TRUTH if a.flags & b.flags & v.TRUTH else 0
    flags = flags & ~v.STEP | (a.flags | b.flags) & scaled | (NUMBER if flags & v.ARRAY or not refs else 0)
    return Value(flags, a.work | b.work | op.bit, a.guard | b.guard, refs[:4])


def _traced(value: Value) -> Value:
    """A number of unknown origin is not taken for the question's."""
    return value if value.flags & (SOURCES | v.TRUTH) or value.work or value.const is not UNKNOWN else value.plus(v.OWN)


def _of_texts(m: Machine, name: str, a: Value, b: Value) -> Value:
    if name == "Add" and isinstance(a.const, str) and isinstance(b.const, str):
        if len(a.const) + len(b.const) < _LONGEST_FOLDED:
            return Value(a.flags | b.flags, const=a.const + b.const)
    elif name == "Mult":
        return m.text(a if a.flags & TEXT else b)
    elif name == "Add":
        return Value(flat(a, b).as_a(TEXT).flags & ~v.CHARACTER, a.work | b.work, a.guard | b.guard)
    return m.text(a, b)


def _of_containers(m: Machine, node: ast.AST, name: str, a: Value, b: Value) -> Value:
    if name == "Mult":
        return v.container("list", v.elements(a if v.is_container(a) else b))
    kind = next((box.kind for box in v.boxes(a)), "list")
    if kind == "dict":
        held = v.boxes(a) + v.boxes(b)
        both = v.container(kind, v.join_all(box.items for box in held), v.join_all(box.keys for box in held))
        return both.plus(guard=compare(m, node, "Without", a, b).guard) if name == "Sub" else both
    if name in _SET_OPERATORS[:2]:
        return v.container("set", v.elements(a)).plus(guard=compare(m, node, "Without", a, b).guard)
    return v.container("set" if name in _SET_OPERATORS else "list", join(v.elements(a), v.elements(b)))


def compare(m: Machine, node: ast.AST, name: str, a: Value, b: Value) -> Value:
    """A truth value. What lay behind it goes into its guard, since it only ever chooses."""
    if name in ("In", "Without"):
        m.trace.keyed |= flat(a).work
    if name == "In":
        b = v.elements(b).plus(v.MEMBER) if v.is_container(b) else b
        a = a.plus(v.PAIR) if any(box.kind == "tuple" and len(box.fields) == 2 for box in v.boxes(a)) else a
    a, b = flat(a), flat(b)
    flags, guard = a.flags | b.flags, a.work | b.work | a.guard | b.guard
    if flags & (v.COUNT | v.POSITION) and guard & m.on_replies:
        flags |= v.SWAYED  # such as the number of votes
    logic = a.flags & b.flags & v.TRUTH and a.const is b.const is UNKNOWN
    if flags & _DATA or a.work or b.work or logic or name in names.DIGIT_TESTS:
        guard |= m.record("compare", name, node, a, b).bit
    return truth(flags, guard)


def setting(m: Machine, node: ast.expr, test: Value) -> bool | None:
    """The outcome of a test of a switch or a mode, where the code has fixed it. A loop may change either later."""
    if isinstance(node, ast.Constant):
        return bool(node.value)
    if not isinstance(test.const, bool) or test.guard or isinstance(node, ast.Call):
        return None
    match node:
        case ast.Name(name) | ast.UnaryOp(ast.Not(), ast.Name(name)) | ast.BoolOp(_, [ast.Name(name), *_]):
            fixed = not m.loop or m.bindings[name] <= 1
        case _:
            fixed = not m.loop and not isinstance(node, ast.BoolOp)
    return test.const if fixed else None


def is_model_or_code(m: Machine, *branches: ast.AST) -> bool:
    """Whether one side of a single choice calls a model, so that the other may be a way that was not taken."""
    if m.loop or not m.step.subcalls:
        return False
    nodes = islice((node for branch in branches for node in ast.walk(branch)), _MOST_INSPECTED)
    return any(type(node) is ast.Name and node.id in names.MODEL_CALLS for node in nodes)


def truth(flags: int, guard: int) -> Value:
    return Value(v.TRUTH | v.SWAYED if flags & (v.REPLY | v.SWAYED) else v.TRUTH, 0, guard)


def is_midpoint(node: ast.BinOp) -> bool:
    """`(lo + hi) // 2`, which halves a range."""
    match node:
        case ast.BinOp(ast.BinOp(ast.Name(), ast.Add(), ast.Name()), ast.FloorDiv(), ast.Constant(2)):
            return True
        case ast.BinOp(ast.Name(), ast.Add(), ast.BinOp(ast.BinOp(op=ast.Sub()), ast.FloorDiv(), ast.Constant(2))):
            return True
    return False
