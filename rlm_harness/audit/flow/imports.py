"""Imports, static and dynamic, resolved once for every rule."""

import ast
import re
from collections.abc import Sequence

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow.machine import Machine
from rlm_harness.audit.flow.values import NOTHING, TEXT, External, Value, join

_MODULE = re.compile(r"[A-Za-z_][\w.]{0,200}")


def plain(m: Machine, node: ast.Import) -> bool:
    for alias in node.names:
        if not _imports(m, node, alias.name):
            return True
        root = alias.name.partition(".")[0]
        m.bind(alias.asname or root, Value(refs=(External(alias.name if alias.asname else root),)))
    return False


def selective(m: Machine, node: ast.ImportFrom) -> bool:
    module = node.module or ""
    if not _imports(m, node, module):
        return True
    for alias in node.names:
        if alias.name == "*":
            earlier = m.scope.find(names.STAR_IMPORTS) or NOTHING
            m.bind(names.STAR_IMPORTS, join(earlier, Value(refs=(External(module),))))
        else:
            m.bind(alias.asname or alias.name, Value(refs=(External(f"{module}.{alias.name}"),)))
    return False


def dynamic(m: Machine, node: ast.AST, name: Value) -> Value:
    if isinstance(name.const, str) and _MODULE.fullmatch(name.const):
        modules = [name.const]
    else:
        step, first, last = m.place(node)
        seen = m.step.evidence.imports if m.step.evidence else ()
        modules = [site.module for site in seen if site.step == step and first <= site.line <= last]
    found = [module for module in modules or [names.HIDDEN_MODULE] if _imports(m, node, module)]
    return Value(refs=tuple(map(External, found)))


def optional_solvers(block: Sequence[ast.stmt]) -> set[str]:
    """The solver libraries that the body of a `try` imports."""
    modules = [alias.name for node in block if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in block if isinstance(node, ast.ImportFrom)]
    return {module.partition(".")[0] for module in modules} & names.SOLVER_LIBRARIES


def _imports(m: Machine, node: ast.AST, module: str) -> bool:
    """Whether the import succeeded."""
    root = module.partition(".")[0]
    failed = any(f"{module}.".startswith(f"{name}.") for name in m.failed_modules)
    if root in names.SOLVER_LIBRARIES:
        m.note("import failed" if failed else "imported", node, root)
    elif not failed and m.files.items.flags & TEXT and not _is_known(root):
        m.note("unreadable", node, f"it imports `{root}`, which the code may have written itself")
    return not failed or m.everything_runs


def _is_known(root: str) -> bool:
    return any(root in known for known in (names.STANDARD_LIBRARY, names.HANDLING_LIBRARIES, names.ARRAY_LIBRARIES))
