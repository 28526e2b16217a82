"""Adds counters to the model's code, and makes the end of a cell impossible to catch.

The added code names nothing: it uses constants, swapped for live objects once compiled. So it shows in no namespace,
works under any globals, and cannot be turned off by rebinding a name.
"""

import ast
from collections.abc import Callable, Mapping
from types import CodeType
from typing import TypeVar

RUNTIME = "\0rlm:runtime"
GUARD = "\0rlm:guard"
ITERTOOLS = "\0rlm:itertools"

_Node = TypeVar("_Node", bound=ast.AST)
_POSITION = ("lineno", "col_offset", "end_lineno", "end_col_offset")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BLOCKS = ("body", "orelse", "finalbody")
_JUMPS = (ast.Return, ast.Break, ast.Continue)


def _at(place: ast.AST, node: _Node) -> _Node:
    for name in _POSITION:
        setattr(node, name, getattr(place, name))
    return node


def call_on(constant: str, method: str, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    function = _at(place, ast.Attribute(_at(place, ast.Constant(constant)), method, ast.Load()))
    return _at(place, ast.Call(function, list(arguments), []))


def show_last_expression(tree: ast.Module) -> None:
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        last.value = call_on(RUNTIME, "show", last, last.value)


def instrument(tree: ast.AST, counter_for: Callable[[bool, int, str], str]) -> None:
    """`counter_for(is_function, line, name)` gives the constant that stands for a new counter."""

    def tick(line: int, place: ast.AST, name: str = "") -> ast.expr:
        counter = _at(place, ast.Constant(counter_for(bool(name), line, name)))
        return _at(place, ast.Compare(_at(place, ast.Constant(True)), [ast.In()], [counter]))

    def counted(line: int, items: ast.expr) -> ast.expr:
        counter = _at(items, ast.Constant(counter_for(False, line, "")))
        return call_on(ITERTOOLS, "compress", items, items, counter)

    for node in list(ast.walk(tree)):
        for field in _BLOCKS:
            if isinstance(block := getattr(node, field, None), list):
                _check_after_with(block)
        if isinstance(node, ast.For) and _is_range(node.iter):
            node.iter = counted(node.lineno, node.iter)
        elif isinstance(node, ast.For | ast.AsyncFor | ast.While):
            # On the body's line: on the loop's own, Python 3.11 lets a signal slip past a `try` around `while True`.
            node.body.insert(0, _at(node.body[0], ast.Expr(tick(node.lineno, node.body[0]))))
        elif isinstance(node, _COMPREHENSIONS):
            # The innermost clause alone, so that the count is that of the comprehension's own steps.
            clause = node.generators[-1]
            if _is_range(clause.iter) and not clause.is_async:
                clause.iter = counted(node.lineno, clause.iter)
            else:
                clause.ifs.insert(0, tick(node.lineno, node))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            after_docstring = int(ast.get_docstring(node, clean=False) is not None)
            node.body.insert(after_docstring, _at(node, ast.Expr(tick(node.lineno, node, node.name))))
        elif isinstance(node, ast.Lambda):
            node.body = _at(node.body, ast.BoolOp(ast.And(), [tick(node.lineno, node, "<lambda>"), node.body]))
        else:
            _keep_unwinding(node)


def _is_range(items: ast.expr) -> bool:
    """Such loops tend to be long. Counting inside the iterator costs more to set up, and less for each step."""
    return isinstance(items, ast.Call) and isinstance(items.func, ast.Name) and items.func.id == "range"


def _keep_unwinding(node: ast.AST) -> None:
    """Wherever an exception can be swallowed, raise the end of the cell again."""
    if isinstance(node, ast.ExceptHandler):
        node.body.insert(0, _check(node))
    elif isinstance(node, ast.Try | ast.TryStar) and _jumps(node.finalbody):
        node.finalbody.insert(0, _check(node))


def _jumps(block: list[ast.stmt]) -> bool:
    return any(isinstance(node, _JUMPS) for statement in block for node in ast.walk(statement))


def _check(place: ast.AST) -> ast.stmt:
    return _at(place, ast.Expr(call_on(RUNTIME, "check", place)))


def _check_after_with(block: list[ast.stmt]) -> None:
    """A context manager can swallow an exception too."""
    for index in reversed(range(len(block))):
        if isinstance(block[index], ast.With | ast.AsyncWith):
            block.insert(index + 1, _check(block[index]))


def bind(code: CodeType, objects: Mapping[str, object], seen: Callable[[CodeType], None]) -> CodeType:
    """Swap the stand-in constants for live objects. `seen` gets each resulting code object."""

    def swap(constant: object) -> object:
        if isinstance(constant, CodeType):
            return bind(constant, objects, seen)
        return objects.get(constant, constant) if isinstance(constant, str) else constant

    bound = code.replace(co_consts=tuple(map(swap, code.co_consts)))
    seen(bound)
    return bound
