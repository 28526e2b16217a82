"""Everything that a user can say about a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rlm_harness.models import Connection
from rlm_harness.records import Allowance, Sampling
from rlm_policies import Policy


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The flags of `rlm-harness run`; docs/running.md explains each."""

    model: str
    policies: Sequence[str | Path | Policy] = ("no-tools", "open", "restricted")
    sub_model: str | None = None
    extract_model: str | None = None
    domains: Sequence[str] = ()
    templates: Sequence[str] = ()
    limit: int | None = None
    seed: int = 0
    repeats: int = 1
    limits: Mapping[str, float | None] = field(default_factory=dict)
    """Replace the limits of every policy, such as `max_steps`."""
    sampling: Sampling = field(default_factory=Sampling)
    episode_allowance: Allowance = field(default_factory=Allowance)

    # What follows does not change a finished episode, so it may differ when a run resumes.
    judges: Sequence[str] = ()
    """Three models that grade conversations: two score, and the third decides where they disagree."""
    allowance: Allowance = field(default_factory=Allowance)
    concurrency: int = 8
    connection: Connection = field(default_factory=Connection)
    allow_unconfined: bool = False
    executor: str = "local"
    """`local` or `ray`."""
    ray_address: str | None = None
    hidden: Sequence[Path] = ()
    """Folders that the sandbox must not read even if they lie among Python's libraries, such as the data's."""

    def __post_init__(self) -> None:
        # A text is a sequence too, and would be read letter by letter.
        for name in ("policies", "domains", "templates", "judges"):
            if isinstance(given := getattr(self, name), str):
                object.__setattr__(self, name, tuple(filter(None, map(str.strip, given.split(",")))))
        if isinstance(self.policies, Path | Policy):
            object.__setattr__(self, "policies", (self.policies,))
