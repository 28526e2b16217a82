"""The language guard: ordinary Python as CPython runs it, less the short ways round the list of imports.

It keeps an honest model honest. The kernel is the security boundary, and the audit judges what ran.
"""

import ast
import builtins
import operator
import string
import sys
from collections.abc import Callable
from types import MappingProxyType, ModuleType
from typing import Any

from RestrictedPython.transformer import INSPECT_ATTRIBUTES, RestrictingNodeTransformer

from rlm_sandbox.inside import instrument, places

_DENIED = (INSPECT_ATTRIBUTES - {"tb_next"}) | {
    *("__builtins__", "__closure__", "__code__", "__globals__", "__loader__", "__spec__", "__subclasses__"),
}
# Ordinary code uses these, so what they yield is checked instead.
_CHECKED = frozenset({"__dict__", "__getattribute__", "__reduce__", "__reduce_ex__", "__self__"})
_SENSITIVE = _DENIED | _CHECKED
_UNSAFE_IN_ANNOTATIONS = _SENSITIVE | {"__import__", "compile", "eval", "exec", "getattr", "globals", "sys", "vars"}


class Refused(Exception):
    """The guard turned the code down before it ran."""

    __module__ = "builtins"  # so that a traceback names no module of the harness
    lineno = 0


def _refusal(name: str) -> str:
    return f"the attribute {name} is not available under this policy"


class _Policy(RestrictingNodeTransformer):  # type: ignore[misc]
    """Stock RestrictedPython refuses or rewrites much ordinary Python, which would handicap the restricted arm."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Attribute):
            return self.visit_Attribute(node)
        if isinstance(node, ast.MatchClass):
            for name in _SENSITIVE.intersection(node.kwd_attrs):
                self.error(node, _refusal(name))
        return self.node_contents_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.node_contents_visit(node)
        if node.attr in _DENIED:
            self.error(node, _refusal(node.attr))
        elif node.attr in _CHECKED and isinstance(node.ctx, ast.Load):
            name = ast.copy_location(ast.Constant(node.attr), node)
            return instrument.call_on(instrument.GUARD, "get", node, node.value, name)
        return node

    def error(self, node: Any, info: str) -> None:
        refused = Refused(f"{info} (line {node.lineno})")
        refused.lineno = node.lineno
        raise refused


def apply(tree: ast.AST) -> None:
    _Policy().visit(tree)


def check_annotation(names: tuple[str, ...]) -> None:
    """`typing` evaluates annotations that are strings, and does so with the real built-ins."""
    for name in _UNSAFE_IN_ANNOTATIONS.intersection(names):
        raise NameError(f"{name} is not available in an annotation under this policy")


class Attributes:
    """The same rules, for attributes that are named while the code runs."""

    def __init__(self, main: ModuleType) -> None:
        self._main = main

    def get(self, target: Any, name: str, *default: Any) -> Any:
        name = str.__str__(name) if isinstance(name, str) else name
        if not isinstance(name, str) or name not in _SENSITIVE:
            return getattr(target, name, *default)
        try:
            return self._checked(target, name)
        except AttributeError:
            if default:
                return default[0]
            raise

    def _checked(self, target: Any, name: str) -> Any:
        if name in _DENIED:
            raise AttributeError(_refusal(name))
        value = getattr(target, name)
        if name == "__dict__" and isinstance(value, MappingProxyType):
            return MappingProxyType({key: item for key, item in value.items() if not _is_native_door(key, item)})
        if name == "__self__" and isinstance(value, ModuleType):
            raise AttributeError(_refusal(name))
        if name == "__getattribute__":
            return self._lookup(value, target)
        if name in ("__reduce__", "__reduce_ex__") and callable(target) and not isinstance(target, type):
            raise AttributeError(_refusal(name))  # a method reduces to the real getattr
        return value

    def _lookup(self, real: Callable[..., Any], bound_to: Any) -> Callable[..., Any]:
        def lookup(*arguments: Any) -> Any:
            name = str.__str__(arguments[-1])
            if name not in _SENSITIVE:
                return real(*arguments[:-1], name)
            owner = arguments[0] if len(arguments) > 1 else bound_to
            if name == "__dict__" and not isinstance(owner, type):
                found = real(*arguments[:-1], name)
                if isinstance(found, dict):
                    return found
            return self._checked(owner, name)

        return lookup

    def builtins(self) -> dict[str, Any]:
        # Called from a library's frame, as by a thread pool, the real ones would give that library's namespace.
        def globals() -> Any:
            frame = places.model_frame(sys._getframe(1))
            return frame.f_globals if frame else builtins.vars(self._main)

        def locals() -> Any:
            frame = places.model_frame(sys._getframe(1))
            return places.locals_of(frame) if frame else builtins.vars(self._main)

        def vars(*target: Any) -> Any:
            if not target:
                return locals()
            builtins.vars(*target)  # for its errors
            return self._checked(target[0], "__dict__")

        def getattr(target: Any, name: str, /, *default: Any) -> Any:
            return self.get(target, name, *default)

        return {"globals": globals, "locals": locals, "vars": vars, "getattr": getattr}

    def stand_ins(self) -> dict[str, dict[str, Any]]:
        """By module, replacements for the library functions that fetch an attribute by name."""

        def attrgetter(*paths: str) -> Any:
            _refuse_any([name for path in paths for name in str.split(path, ".")])
            return operator.attrgetter(*paths)

        def methodcaller(name: str, /, *args: Any, **kwargs: Any) -> Any:
            _refuse_any([str.__str__(name)])
            return operator.methodcaller(name, *args, **kwargs)

        class Formatter(string.Formatter):
            def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
                _refuse_any(str.replace(field_name, "[", ".").split(".")[1:])
                return super().get_field(field_name, args, kwargs)

        return {
            "operator": {"attrgetter": attrgetter, "methodcaller": methodcaller},
            "string": {"Formatter": Formatter},
        }


def _refuse_any(names: list[str]) -> None:
    for name in _SENSITIVE.intersection(names):
        raise AttributeError(_refusal(name))


def _is_native_door(name: str, value: object) -> bool:
    """A built-in type's own descriptor for a sensitive name. A class's `__dict__` entry is one too."""
    return name in _SENSITIVE and type(value).__name__.endswith("descriptor")
