"""A plain Python file is one episode of one step, all of which is taken to have run."""

import ast
from pathlib import Path

from rlm_harness.audit.logs.cells import parse, unseen_step
from rlm_harness.audit.logs.modules import imports_of_own_modules
from rlm_harness.records import Episode, Step

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_ONLY_IN_CODE = (*_DEFINITIONS, ast.Call, ast.Import, ast.ImportFrom, ast.For, ast.While)


def script_episode(path: Path, text: str) -> Episode | None:
    """`None` unless the text is a program. A word, a CSV row or a TOML file parses as Python too."""
    tree = parse(text)
    named = path.suffix.lower() == ".py"
    if tree is None:
        is_program = named  # it may have run under another version of Python
    else:
        is_program = (named and bool(tree.body)) or any(isinstance(node, _ONLY_IN_CODE) for node in ast.walk(tree))
    if not is_program:
        return None
    steps = [Step(code=text)]
    steps += imports_of_own_modules(steps)
    if tree and _only_defines(tree):
        steps.append(unseen_step("the file only defines things, and the code that calls them is not in it"))
    return Episode(id="", steps=tuple(steps), submitted=False, subcalls_recorded=False, source="script")


def _only_defines(tree: ast.Module) -> bool:
    """Such a file is a module. That nothing in it calls its solver does not show that the solver never ran."""
    defined = {node.name for node in tree.body if isinstance(node, _DEFINITIONS)}
    rest = (node for statement in tree.body if not isinstance(statement, _DEFINITIONS) for node in ast.walk(statement))
    acts = defined | {"print", "SUBMIT", "FINAL", "FINAL_VAR", "answer", "llm_query", "llm_query_batched"}
    return bool(defined) and not any(isinstance(node, ast.Name) and node.id in acts for node in rest)
