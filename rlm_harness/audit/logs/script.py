"""A plain Python file is one episode of one step, all of which is taken to have run."""

import ast
from pathlib import Path

from rlm_harness.audit.logs.cells import parse
from rlm_harness.records import Episode, Step

_ONLY_IN_CODE = (ast.Call, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.For, ast.While)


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
    return Episode(id="", steps=(Step(code=text),), submitted=False, subcalls_recorded=False, source="script")
