"""What the root model is told. DSPy's stock text is not used, because it advises computing in code."""

from collections.abc import Sequence
from pathlib import Path
from string import Template

from rlm_policies import Policy

_RECURSION = (
    "\n- `rlm_query(text)` hands a subproblem to an agent like you, with its own REPL and the same rule, and returns "
    "its answer as a string. It is slow, and its sub-calls count against yours."
)


def instructions(
    policy: Policy,
    *,
    task: str,
    inputs: Sequence[str],
    outputs: dict[str, str],
    tools: str,
    recursion: bool,
    in_turns: bool = False,
) -> str:
    """`outputs` gives each field of `SUBMIT` its description."""
    template = Template((Path(__file__).parent / "instructions.md").read_text(encoding="utf-8"))
    return template.substitute(
        task=task,
        inputs=", ".join(f"`{name}`" for name in inputs),
        recursion=_RECURSION if recursion else "",
        submit=", ".join(f"{name}=..." for name in outputs),
        tools=tools,
        unit="turn" if in_turns else "episode",
        step_scope=" for each turn" if in_turns else "",
        subcall_scope=" for the whole conversation" if in_turns else "",
        outputs="\n".join(f"- `{name}`: {description}" for name, description in outputs.items()),
        rule=policy.rule,
        advice=policy.advice,
        environment=environment(policy),
        **policy.limits.model_dump(include={"max_steps", "max_subcalls", "max_output_chars"}),
    ).strip()


def environment(policy: Policy) -> str:
    text = (
        f"The REPL has no network. A cell may run for {policy.limits.cell_timeout:g} seconds, "
        "not counting time spent waiting on a model."
    )
    if policy.imports is not None:
        text += f" You can import only: {', '.join(policy.imports) or 'nothing'}."
    if policy.audit.mode == "live":
        text += " A cell that would break the rule is refused before it runs, at no cost but the step."
    return text
