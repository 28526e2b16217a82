"""Fresh questions in five domains, with as many dependent steps as the user asks for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from rlm_harness.errors import InputError
from rlm_harness.records import Task, TaskSet
from rlm_harness.tasks.generated import islanders, molecule, node_graph, program, replay
from rlm_harness.tasks.generated.draw import Draw

__all__ = ["DOMAINS", "generate", "generate_set"]

HORIZONS = (4, 16, 64, 256)
PER_HORIZON = 5
MAX_HORIZON = 2000
_SEEDS_PER_SET = 10_000


@dataclass(frozen=True)
class Generator:
    template: str
    verifier: str
    write: Callable[[Draw, int], tuple[str, JsonValue]]
    """Gives the prompt and the answer for a horizon."""


GENERATORS = {
    "chess": Generator("move_replay", "fen", replay.write),
    "chemistry": Generator("molecule_edits", "smiles", molecule.write),
    # LongCoT's DistMem verifier compares lists of integers.
    "logic": Generator("knights_and_knaves", "DistMem", islanders.write),
    "cs": Generator("program_trace", "integer", program.write),
    "math": Generator("node_graph", "integer", node_graph.write),
}
DOMAINS = tuple(GENERATORS)


def generate(domain: str, horizon: int, seed: int = 0) -> Task:
    """The one task that this domain, horizon and seed name, on any machine."""
    domain = domain.strip().lower()
    if domain not in GENERATORS:
        raise InputError(f"No tasks are generated for {domain!r}; choose from {', '.join(DOMAINS)}.")
    _check_horizon(horizon)
    generator = GENERATORS[domain]
    prompt, answer = generator.write(Draw(f"{domain}/{horizon}/{seed}"), horizon)
    return Task(
        domain=domain,
        difficulty="generated",
        question_id=f"h{horizon}-s{seed}",
        template=generator.template,
        prompt=prompt,
        answer=answer,
        problem={"verifier": generator.verifier},
        horizon=horizon,
    )


def generate_set(seed: int = 0, horizons: Sequence[int] | None = None, per_horizon: int | None = None) -> TaskSet:
    """`per_horizon` tasks for each domain and horizon. Sets with different seeds share no task."""
    count = PER_HORIZON if per_horizon is None else per_horizon
    if not 1 <= count <= _SEEDS_PER_SET:
        raise InputError(f"--per-horizon is {count}; give a number from 1 to {_SEEDS_PER_SET}.")
    chosen = sorted({_check_horizon(horizon) for horizon in horizons or HORIZONS})
    seeds = range(seed * _SEEDS_PER_SET, seed * _SEEDS_PER_SET + count)
    tasks = (generate(domain, horizon, each) for domain in DOMAINS for horizon in chosen for each in seeds)
    return TaskSet(name="generated", tasks=tuple(tasks))


def _check_horizon(horizon: int) -> int:
    if not isinstance(horizon, int) or not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"A horizon of {horizon!r} cannot be generated; give a whole number from 1 to {MAX_HORIZON}.")
    return horizon
