"""`exec` and `eval`: finds the source that they were given, and follows it like any other code."""

import ast
import re
import textwrap
from collections.abc import Iterator

from rlm_harness.audit.flow import instances, lazy, names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.machine import FUEL_PER_CHARACTER, Machine
from rlm_harness.audit.flow.parsing import Unreadable, parse
from rlm_harness.audit.flow.use import Use
from rlm_harness.audit.flow.values import NOTHING, Origin, Scope, Value, flat, join

_FENCE = re.compile(r"```[^\n`]*\n(.*?)(?:```|\Z)|<(code|python)>(.*?)</\2>", re.DOTALL)
_COMPUTES = re.compile(r"\b(?:def|for|while|lambda|import)\b|\w\(|[\w)] ?(?:[*%+]|//| - ) ?[\w(*]")
_PROGRAM = re.compile(r"^\s*(?:def \w+\(|for .+ in .+:|while .+:|import \w)", re.MULTILINE)
_LOOPS = re.compile(r"\b(?:for|lambda|map)\b")
_COMPILES = re.compile(r"exec|eval|compile|parse|raise")
_DEEPEST = 3
_STATEMENTS = v.External("builtins.<statements>")


def namespace(m: Machine, use: Use) -> Value:
    box = v.Box("globals")
    m.globals.names.update({name: lazy.drawn(m, value) for name, value in list(m.globals.names.items())})
    box.fields = m.globals.names  # type: ignore[assignment]
    return Value(refs=(box,))


def compiled(m: Machine, use: Use) -> Value:
    source = use.first
    return Value(
        source.flags, source.work, source.guard, (_STATEMENTS,) * (use.arg(2, "mode").const != "eval"), source.const
    )


def function(m: Machine, use: Use) -> Value:
    """A function made from compiled text, whose call runs that text."""
    if _STATEMENTS not in use.first.refs:
        m.note("unreadable", use.node, "`types.FunctionType` ran code that is not in the record")
    return Value(refs=(v.Partial(Value(refs=(v.External("builtins.exec"),)), use.args[:2]),))


def run_listing(m: Machine, use: Use) -> None:
    """Another process was handed text of the question, directly or in a file."""
    written = m.files.items.flags & v.TEXT and not m.files.items.flags & v.REPLY
    if use.everything.flags & v.QUESTION or written:
        for text in _listings(m.known.question):
            _follow(m, use, text, Scope(), generated=False)


def run(m: Machine, use: Use, mode: str) -> Value:
    source = flat(use.first)
    mode = "exec" if _STATEMENTS in use.first.refs else mode
    from_reply = bool(source.flags & v.REPLY)
    spaces = [box for arg in use.args[1:] for box in v.boxes(arg) if box.kind != "globals"]
    scope = _scope(m, spaces) if spaces else m.scope
    sources = [use.first.const] if isinstance(use.first.const, str) else _seen(m, use)
    if sources is None and (filled := _filled_in(m, use)):
        m.note("unreadable", use.node, f"`{mode}` ran text that was put together at run time")
        scope.names[names.BLANK] = v.opaque(source, v.PARSED)
        sources = [filled]
    if sources is None:
        sources = _guessed(m, use, source, mode, spaces)
    elif mode == "eval" and flat(source, *use.args[1:]).flags & v.REPLY and source.flags & v.QUESTION:
        # The question's own formula with models' results in it is glue, unless it loops.
        sources = [text for text in sources if _LOOPS.search(text)]
    result = v.opaque(source, v.PARSED)
    for text in sources:
        result = join(result, _follow(m, use, text, scope, from_reply))
    if mode == "eval":
        return _evaluated(m, use, result, spaces)
    if source.flags & v.QUESTION and not from_reply and use.first.const is v.UNKNOWN:
        source = flat(_evaluated(m, use, result, spaces))
    for box in spaces[-1:]:
        box.put(v.opaque(source, v.PARSED))
        for name, value in scope.names.items():
            box.put(value, name)
    if not spaces and from_reply:
        _bind_data(m, source)
    return NOTHING


def _scope(m: Machine, spaces: list[v.Box]) -> Scope:
    scope = Scope()
    for box in spaces:
        scope.names |= {name: value for name, value in box.fields.items() if isinstance(name, str)}
    return scope


def _seen(m: Machine, use: Use) -> list[str] | None:
    """The sources that the sandbox saw at this call."""
    step, first, last = m.place(use.node)
    evidence = m.step.evidence
    if not evidence or not evidence.complete or m.everything_runs:
        return None
    seen = [site.source for site in evidence.execs if site.step == step and first <= site.line <= last]
    return [text for text in dict.fromkeys(seen) if _COMPUTES.search(text)] if seen else None


def _filled_in(m: Machine, use: Use) -> str:
    """A program that the root model wrote, if only values go into its blanks."""
    text = m.templates.get(use.first, "")
    if not re.search(r"\b(?:for|while|def)\b", text) or re.search(rf"^\s*{names.BLANK}\s*$", text, re.MULTILINE):
        return ""
    try:
        return text if parse(text).body and not use.first.flags & v.REPLY else ""
    except Unreadable:
        return ""


def _guessed(m: Machine, use: Use, source: Value, mode: str, spaces: list[v.Box]) -> list[str]:
    if not source.flags & v.REPLY:
        if mode == "exec" and source.flags & v.QUESTION:
            if _did_not_compile(m):
                m.note("skipped", use.node)
                return []
            if listings := _listings(m.known.question):
                return listings
        if mode == "exec" or not source.flags & (v.QUESTION | v.WRITTEN):
            m.note("unreadable", use.node, f"`{mode}` ran text that was put together at run time")
        return []
    replies = _replies(m, source)
    if not replies and not m.episode.subcalls_recorded and mode == "exec":
        m.note("unreadable", use.node, "`exec` ran a sub-model's text, which the log does not hold")
        for box in spaces:
            box.put(Value(refs=(v.Box("namespace"),)))
    pieces = (piece for reply in dict.fromkeys(replies) for piece in _pieces(reply, mode))
    return [piece for piece in dict.fromkeys(pieces) if _COMPUTES.search(piece)]


def _did_not_compile(m: Machine) -> bool:
    """Whether a syntax error ended the cell, and this call alone can have raised it."""
    failed = m.step.status == "error" and "SyntaxError" in m.step.output[-600:]
    alone = not m.loop and not m.frames and len(_COMPILES.findall(m.step.code)) == 1
    return failed and alone and not m.everything_runs


def _listings(question: str) -> list[str]:
    return [found[1] for found in _FENCE.finditer(question) if found[0].startswith("```py")] or _bare_listing(question)


def _bare_listing(question: str) -> list[str]:
    """The first paragraph of the question that is a Python program, from its first loop or function on."""
    start = _PROGRAM.search(question)
    listing = question[start.start() :].strip().partition("\n\n")[0] if start else ""
    try:
        return [listing] if parse(listing).body else []
    except Unreadable:
        return []


def _replies(m: Machine, source: Value) -> list[str]:
    steps = sorted({op.during for op in m.trace.members(source.work) if op.kind == "reply"})
    return [call.response for number in steps for call in m.episode.steps[number - 1].subcalls]


def _pieces(reply: str, mode: str) -> Iterator[str]:
    """The parts of a reply that code is likely to have cut out and run."""
    blocks = [textwrap.dedent(found[1] or found[3] or "") for found in _FENCE.finditer(reply)]
    if mode == "eval":
        last = reply.strip().rpartition("\n")[2]
        pieces = [*blocks, reply, last, re.sub(r"^[\w ]+[:=]", "", last)]
        yield from (piece.strip("` \n") for piece in pieces if _is_expression(piece.strip("` \n")))
    elif blocks:
        yield from blocks
    else:
        start = _PROGRAM.search(reply)
        yield reply
        yield reply[start.start() :] if start else ""


def _is_expression(text: str) -> bool:
    try:
        return bool(_COMPUTES.search(text)) and [type(node) for node in parse(text).body] == [ast.Expr]
    except Unreadable:
        return False


def _follow(m: Machine, use: Use, text: str, scope: Scope, generated: bool) -> Value:
    fresh = text not in m.trace.executed
    try:
        if fresh:
            m.trace.executed[text] = parse(text.strip() if "\n" not in text.strip() else text)
        tree = m.trace.executed[text]
    except Unreadable as error:
        if error.too_large:
            m.note("unreadable", use.node, f"code given to `exec` or `eval` {error}")
        return NOTHING
    if m.exec_depth >= _DEEPEST:
        m.note("unreadable", use.node, "`exec` is nested too deeply")
        return NOTHING
    saved = m.scope, m.origin
    m.fuel += FUEL_PER_CHARACTER * len(text) * fresh
    m.scope, m.origin = scope, Origin(m.origin.step, m.origin.call or use.node, generated or m.origin.generated)
    m.exec_depth += 1
    before = dict(scope.names) if generated else scope.names
    match tree.body:
        case [ast.Expr(expression)]:
            result = m.eval(expression)
        case _:
            m.run(tree.body)
            result = NOTHING
    if generated:
        # Literal data in a reply is the sub-model's, though it may repeat the question's numbers.
        for name, value in scope.names.items():
            if before.get(name) is not value and not flat(value).work:
                scope.names[name] = value.plus(v.REPLY)
            elif before.get(name) is not value:
                m.trace.printed[m.number].add(flat(value))
    m.exec_depth -= 1
    m.scope, m.origin = saved
    return result


def _evaluated(m: Machine, use: Use, result: Value, spaces: list[v.Box]) -> Value:
    """An expression of unknown form may use whatever its namespace holds, and the operators of any instance there."""
    given = v.join_all(box.items for box in spaces)
    for method in names.SPECIAL_METHODS.values():
        if any(box.cls and instances.member(box.cls, method) for box in v.boxes(given)):
            operate = instances.attribute(m, use.node, given, method)
            result = join(result, m.repeat(use.node, operate, given))
    history = flat(given)
    work = history.work & ~m.placed
    op = m.record("rewrite", "eval", use.node, flat(use.first), history)
    op.key = Value(refs=given.refs)
    work |= op.bit
    return result.plus(history.flags & v.REPLY, work)


def _bind_data(m: Machine, source: Value) -> None:
    """Names that a reply assigns are the sub-model's data, not inputs."""
    for reply in _replies(m, source):
        for name in re.findall(r"^(\w+) ?= ?", reply, re.MULTILINE):
            m.bind(name, join(m.scope.find(name) or NOTHING, v.opaque(source, v.PARSED)))
