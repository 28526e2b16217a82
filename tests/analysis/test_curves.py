import itertools
import math
import random

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import logit

from rlm_harness.analysis import analyse, episodes_frame
from rlm_harness.analysis.curves import deciles
from tests.support.results import marks, result, spend, study_of, sweep


def thinking(number, correct, tokens, **fields):
    return result("open", number, correct, root=spend(tokens + 10, reasoning=tokens), **fields)


def curves(results):
    return analyse(study_of(results)).curves[0]


@pytest.mark.parametrize("repeats", [1, 3])
def test_the_regression_is_statsmodels_with_errors_clustered_by_task(repeats):
    study = study_of([each for each in sweep(250, repeats=repeats) if each.arm == "open"])
    frame = episodes_frame(study).query("outcome != 'error'")
    frame = frame.assign(
        y=frame.correct * 1, x=np.log2(1 + frame.reasoning_tokens), length=np.log2(1 + frame.prompt_chars)
    )
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": pd.factorize(frame.task)[0]}, "use_t": True}
    fit = logit("y ~ x + length + steps + C(domain)", frame).fit(disp=False, **(robust if repeats > 1 else {}))
    found = analyse(study).curves[0].regression
    assert found.controls == ("domain", "prompt length", "steps")
    assert (found.odds_ratio, found.p) == pytest.approx((math.exp(fit.params["x"]), fit.pvalues["x"]), rel=1e-5)
    assert found.interval == pytest.approx(tuple(np.exp(fit.conf_int().loc["x"])), rel=1e-5)


@pytest.mark.parametrize(
    ("correct", "tokens", "problem"),
    [
        (lambda n: n >= 50, lambda n: 100 + n, "separate"),
        (lambda n: n % 2 if n < 60 else 1, lambda n: 100 if n < 60 else 100 + n, "separate"),
        (lambda n: False, lambda n: 100 + n, "both right and wrong"),
        (lambda n: n % 30 == 0, lambda n: 100 + n, "not enough data"),
        (lambda n: n % 2, lambda n: 100, "constant"),
    ],
)
def test_a_regression_that_cannot_be_fitted_says_why(correct, tokens, problem):
    found = curves([thinking(n, correct(n), tokens(n)) for n in range(100)]).regression
    assert found.odds_ratio is None
    assert problem in found.problem


def test_a_domain_that_is_all_wrong_is_left_out_of_the_regression():
    mixed = [thinking(n, n % 3 == 0, 100 + 7 * n) for n in range(90)]
    found = curves(mixed + [thinking(n, False, 9000 + n, domain="chemistry") for n in range(40)]).regression
    assert (found.left_out, found.n) == (("chemistry",), 90)
    assert found.odds_ratio == pytest.approx(curves(mixed).regression.odds_ratio)


def test_accuracy_is_given_by_decile_of_tokens_without_errors_or_unknowns():
    results = [thinking(n, n >= 50, n + 1) for n in range(100)]
    found = curves([*results, thinking(100, False, 5, outcome="error"), result("open", 101, 1, root=spend(None))])
    assert (found.measure, found.unmeasured) == ("reasoning", 2)
    assert [(each.low, each.high, each.rate.accuracy) for each in found.by_tokens[4:6]] == [(41, 50, 0), (51, 60, 1)]


def test_completion_tokens_stand_in_for_reasoning_tokens_and_unknown_ones_for_nothing():
    assert curves(marks("open", "1 0", root=spend(50, reasoning=None))).measure == "completion"
    unknown = curves(marks("open", "1 0", root=spend(None)))
    assert (unknown.measure, unknown.by_tokens, unknown.regression.problem) == (None, (), "token counts are unknown")


@pytest.mark.parametrize("seed", range(20))
def test_deciles_hold_every_value_once_and_never_part_equal_ones(seed):
    draw = random.Random(seed)
    values = [draw.randrange(draw.choice((2, 30))) for _ in range(draw.randrange(200))]
    bins = deciles((value, value) for value in values)
    assert [value for _, _, held in bins for value in held] == sorted(values)
    assert len(bins) <= 10
    assert all(lower[1] < upper[0] for lower, upper in itertools.pairwise(bins))


def test_accuracy_is_given_against_the_horizon_in_numeric_order():
    found = curves(marks("open", "0 1", horizon=100) + marks("open", "1 1", first=2, horizon=20))
    assert [(horizon, rate.accuracy) for horizon, rate in found.by_horizon.items()] == [(20, 1), (100, 0.5)]
