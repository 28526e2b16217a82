"""The files that an episode wrote, and what runs when a cell imports one."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from rlm_harness.audit.logs.cells import missing_modules, names_bound, parse, unseen_step
from rlm_harness.records import Step

_LOADS = re.compile(r"__import__|import_module|run_module|run_path|spec_from_file_location|SourceFileLoader|reload\(")
_WRITES = re.compile(r"write|file ?=|copy|rename|replace\(|move\(")
_MODULE_PATH = re.compile(r"""([\w./-]{0,200}\.py)["']""")
_LOADED_AT_START = re.compile(r"(?:site|user)customize\.py|.*\.pth")
_MAIN = re.compile(r"__name__ == '__main__'|'__main__' == __name__")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_Import = ast.Import | ast.ImportFrom


class Files:
    def __init__(self) -> None:
        self._texts: dict[PurePosixPath, str | None] = {}
        """`None` where the log does not show all of a file's text."""
        self._cells: list[str] = []

    def write(self, path: str, text: str | None) -> None:
        file = PurePosixPath(path)
        # The working directory is not followed, so two paths with one name may be one file.
        self._texts = {other: None if other.name == file.name else old for other, old in self._texts.items()}
        self._texts.pop(file, None)
        self._texts[file] = text

    def text(self, path: str) -> str | None:
        name = PurePosixPath(path).name
        return next((text for file, text in reversed(self._texts.items()) if file.name == name), None)

    def has(self, name: str) -> bool:
        return any(file.name == name for file in self._texts)

    def run(self, step: Step, within: frozenset[str] = frozenset()) -> list[Step]:
        """The step, after the modules of the episode's own that it imports.

        A file may have changed since it was written, so its text can convict but not clear.
        """
        loaded = self.loaded_by(step)
        tree = parse(step.code) if loaded and step.status == "ok" else None
        before: list[Step] = []
        code = step.code
        for node in reversed(tree.body) if tree else ():
            if isinstance(node, _Import) and (name := _single_module(node)) in loaded and name not in within:
                module = self._as_imported(name)
                if module is not None:
                    before[:0] = self.run(Step(code=module), within | {name})
                    code = _linked(code, node, module)
        self._cells.append(step.code)
        return [*before, step.model_copy(update={"code": code}), *_doubts(loaded)]

    def loaded_by(self, step: Step) -> list[str]:
        """The episode's own modules that a cell may load. The files that the cell names and may write are noted."""
        if not step.ran:
            return []
        if ".py" in step.code and _WRITES.search(step.code):
            for path in _MODULE_PATH.findall(step.code):
                self.write(path, None)
        tree = parse(step.code) if self._texts else None
        if tree is None:
            return []
        modules = [file for file in self._texts if file.suffix == ".py"]
        own = {name for file in modules for name in (file.stem, *file.parts[:-1])}
        loaded = {file.stem for file in modules} if _LOADS.search(step.code) else own & set(_imported(tree))
        if self.has(".py"):  # the name was put together at run time
            loaded |= set(_imported(tree)) - sys.stdlib_module_names
        at_start = {file.name for file in self._texts if _LOADED_AT_START.fullmatch(file.name)}
        return sorted(loaded - missing_modules(step.output if step.status == "error" else "") | at_start)

    def _as_imported(self, name: str) -> str | None:
        """The module's text without what only a script runs. It shares the cells' names, so none may clash."""
        text = self.text(f"{name}.py")
        tree = parse(text) if text else None
        if text is None or tree is None:
            return None
        cells = filter(None, map(parse, self._cells))
        taken = {node.name for cell in cells for node in cell.body if isinstance(node, _DEFINITIONS)}
        if taken & {node.name for node in tree.body if isinstance(node, _DEFINITIONS)}:
            return None
        for node in reversed(tree.body):
            if isinstance(node, ast.If) and not node.orelse and _MAIN.fullmatch(ast.unparse(node.test)):
                text = _replaced(text, node, "pass")
        return None if re.search(r"\bif\b.*__name__", text) else text


def imports_of_own_modules(steps: Sequence[Step]) -> list[Step]:
    """For a log whose only way to write a file is a cell."""
    files = Files()
    return _doubts(sorted({name for step in steps for name in files.loaded_by(step)}))


def _doubts(loaded: Sequence[str]) -> list[Step]:
    return [unseen_step(f"a cell imports {', '.join(loaded)}, which the episode wrote to a file")] if loaded else []


def _imported(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]
        elif isinstance(node, _Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)


def _single_module(node: _Import) -> str:
    if isinstance(node, ast.ImportFrom):
        return node.module or ""
    return node.names[0].name if len(node.names) == 1 else ""


def _linked(code: str, node: _Import, module: str) -> str:
    """The cell, with an import bound to what the step before it defined, so that the auditor follows the calls."""
    if isinstance(node, ast.ImportFrom):
        bindings = [f"{alias.asname} = {alias.name}" for alias in node.names if alias.asname]
        return _replaced(code, node, "; ".join(bindings) or "pass")
    statements = (parse(module) or ast.Module([], [])).body
    names = {each.name for each in statements if isinstance(each, _DEFINITIONS)}
    names.update(*(names_bound(each) for each in statements if isinstance(each, ast.Assign | _Import)))
    alias = node.names[0].asname or node.names[0].name
    members = "; ".join(f"{name} = {name}" for name in sorted(names) if f"{alias}.{name}" in code)
    if not members:
        return code
    holder = f"class {alias}: {members}"
    has_own_line = code.split("\n")[node.lineno - 1 : node.lineno] == [ast.unparse(node)]
    return _replaced(code, node, holder if has_own_line else f"pass\n{holder}\npass")


def _replaced(code: str, node: ast.stmt, text: str) -> str:
    """The statement's other lines become blank, so that later ones keep their numbers."""
    lines = code.encode(errors="replace").splitlines(keepends=True)
    first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
    line = lines[first][: node.col_offset] + text.encode() + lines[last][node.end_col_offset :]
    return b"".join([*lines[:first], line, b"\n" * (last - first), *lines[last + 1 :]]).decode()
