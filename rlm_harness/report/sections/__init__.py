"""The report's tables, by name and in reading order. A new table is one function and one line here."""

from collections.abc import Callable, Sequence

from rlm_harness.analysis import Report
from rlm_harness.errors import InputError
from rlm_harness.report.sections import comparisons, divergence, scores, tokens
from rlm_harness.report.table import Table

SECTIONS: dict[str, Callable[[Report], Table]] = {
    "accuracy": scores.accuracy,
    "restricted": scores.restricted,
    "domains": scores.domains,
    "counts": scores.counts,
    "known-bad": scores.known_bad,
    "gain": comparisons.gain,
    "gain-by-verdict": comparisons.gain_by_verdict,
    "divergence": divergence.domains,
    "domain-pairs": divergence.flagged_pairs,
    "endings": scores.endings,
    "limits": scores.limits,
    "offloaded": scores.offloaded,
    "tokens": tokens.tokens,
    "cost": tokens.cost,
    "side-spend": tokens.side_spend,
    "repeats": comparisons.repeats,
    "matched-vote": comparisons.matched_vote,
    "gain-by-domain": comparisons.gain_by_domain,
    "gain-by-difficulty": comparisons.gain_by_difficulty,
    "gain-by-template": comparisons.gain_by_template,
    "regression": tokens.regression,
    "by-tokens": tokens.by_tokens,
    "by-prompt-length": tokens.by_prompt_length,
    "by-horizon": tokens.by_horizon,
}
_ON_REQUEST: dict[str, Callable[[Report], Table]] = {"scores": scores.everything}


def report_tables(report: Report, names: Sequence[str] = ()) -> list[Table]:
    """The named tables, or else all that have something to say."""
    if not names:
        return [table for build in SECTIONS.values() if (table := build(report)).rows]
    known = SECTIONS | _ON_REQUEST
    for name in names:
        if name not in known:
            raise InputError(f"there is no table named {name!r}; choose from {', '.join(known)}")
    return [known[name](report) for name in names]
