"""A logistic regression that says why, when it cannot be fitted."""

import math
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rlm_harness.analysis.grouping import group
from rlm_harness.analysis.stats import Interval

_FEWEST_EVENTS = 10
_EVENTS_PER_TERM = 5
_LARGEST_LOG_ODDS = 50


@dataclass(frozen=True)
class Observation:
    success: bool
    predictor: float
    controls: Mapping[str, float]
    strata: Mapping[str, str]
    """Categories to control for, such as the domain."""
    cluster: Hashable


@dataclass(frozen=True)
class Regression:
    """`odds_ratio` is for one unit more of the predictor. Where it is `None`, `problem` says why."""

    n: int
    odds_ratio: float | None = None
    interval: Interval | None = None
    p: float | None = None
    controls: tuple[str, ...] = ()
    """Those that were fitted. One that is constant, or follows from the others, is not."""
    left_out: tuple[str, ...] = ()
    """Categories that are all right or all wrong, which say nothing of the slope."""
    problem: str | None = None


def fit_logistic(observations: Sequence[Observation]) -> Regression:
    rows, left_out = _informative(observations)
    if not rows:
        return Regression(len(observations), problem="no group of episodes has both right and wrong answers")
    events = min(len({row.cluster for row in rows if row.success == outcome}) for outcome in (True, False))
    if events < _FEWEST_EVENTS:
        return Regression(len(rows), left_out=left_out, problem=_too_few(events, _FEWEST_EVENTS))
    design, controls = _design(rows)
    if design is None:
        problem = "the predictor is constant, or follows from the controls"
    elif events < (needed := _EVENTS_PER_TERM * (design.shape[1] - 1)):
        problem = _too_few(events, needed)
    elif _separated(design, rows):
        problem = "the variables separate right from wrong answers perfectly, so no finite estimate exists"
    elif fitted := _fit(design, rows):
        return Regression(len(rows), *fitted, controls=controls, left_out=left_out)
    else:
        problem = "the fit did not converge"
    return Regression(len(rows), left_out=left_out, problem=problem)


def _too_few(events: int, needed: int) -> str:
    return f"not enough data: it needs {needed} tasks with each outcome, and the rarer has {events}"


def _informative(observations: Sequence[Observation]) -> tuple[list[Observation], tuple[str, ...]]:
    rows = list(observations)
    left_out: list[str] = []
    while True:
        outcomes = group(((level, row.success) for row in rows for level in row.strata.items()), lambda seen: seen[0])
        uniform = {level for level, seen in outcomes.items() if len(set(seen)) == 1}
        if not uniform:
            return rows, tuple(left_out)
        left_out += sorted(name for _, name in uniform)
        rows = [row for row in rows if uniform.isdisjoint(row.strata.items())]


def _design(rows: Sequence[Observation]) -> tuple[Any, tuple[str, ...]]:
    """An intercept, each control that adds something, and last the predictor; `None` if that adds nothing."""
    import numpy as np

    candidates = [
        (name, [float(row.strata[name] == level) for row in rows])
        for name in rows[0].strata
        for level in sorted({row.strata[name] for row in rows})[1:]
    ]
    candidates += [(name, [row.controls[name] for row in rows]) for name in rows[0].controls]

    def widened(design: Any, values: list[float]) -> Any:
        column = np.array(values, dtype=float)
        unexplained = column - design @ np.linalg.lstsq(design, column)[0]
        if np.abs(unexplained).max() < 1e-8 * max(1.0, np.abs(column).max()):
            return None
        return np.column_stack([design, column - column.mean()])

    design = np.ones((len(rows), 1))
    used = []
    for name, values in candidates:
        if (wider := widened(design, values)) is not None:
            design = wider
            used.append(name)
    return widened(design, [row.predictor for row in rows]), tuple(dict.fromkeys(used))


def _separated(design: Any, rows: Sequence[Observation]) -> bool:
    """Whether some direction puts no row on its wrong side and some on the right one. Optimisers miss partial cases."""
    import numpy as np
    from scipy.optimize import linprog

    signed = design / np.abs(design).max(axis=0) * np.array([[1.0 if row.success else -1.0] for row in rows])
    best = linprog(-signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(len(rows)), bounds=(-1, 1))
    return bool(best.success and -best.fun > 1e-6)


def _fit(design: Any, rows: Sequence[Observation]) -> tuple[float, Interval, float] | None:
    import numpy as np
    from statsmodels.discrete.discrete_model import Logit

    numbers: dict[Hashable, int] = {}
    clusters = np.array([numbers.setdefault(row.cluster, len(numbers)) for row in rows])
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": clusters}, "use_t": True}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            model = Logit(np.array([float(row.success) for row in rows]), design)
            fit = model.fit(disp=False, maxiter=100, **(robust if len(numbers) < len(rows) else {}))
            low, high = fit.conf_int()[-1]
        except np.linalg.LinAlgError:
            return None
    if not (fit.mle_retvals["converged"] and -_LARGEST_LOG_ODDS < low < high < _LARGEST_LOG_ODDS):
        return None
    return math.exp(fit.params[-1]), Interval(math.exp(low), math.exp(high)), float(fit.pvalues[-1])
