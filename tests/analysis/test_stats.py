import random
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats as scipy_stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

from rlm_harness.analysis import stats


@pytest.mark.parametrize(("correct", "n"), [(0, 1), (0, 20), (4, 10), (20, 20), (273, 400)])
def test_an_accuracy_has_wilsons_interval(correct, n):
    tasks = [(1, 1)] * correct + [(0, 1)] * (n - correct)
    assert stats.accuracy_interval(tasks) == pytest.approx(proportion_confint(correct, n, method="wilson"), abs=1e-12)


@pytest.mark.parametrize("correct", [0, 4, 10])
def test_repeats_that_always_agree_add_no_certainty(correct):
    tasks = [(50, 50)] * correct + [(0, 50)] * (10 - correct)
    assert stats.accuracy_interval(tasks) == pytest.approx(proportion_confint(correct, 10, method="wilson"), abs=1e-12)


def test_repeats_are_worth_what_the_cluster_robust_variance_says():
    tasks = [(0, 4), (1, 4), (4, 4), (2, 3), (3, 4), (0, 2)] * 5
    outcomes = [float(index < correct) for correct, size in tasks for index in range(size)]
    groups = [task for task, (_, size) in enumerate(tasks) for _ in range(size)]
    fit = OLS(outcomes, np.ones(len(outcomes))).fit(cov_type="cluster", cov_kwds={"groups": groups})
    share = fit.params[0]
    padding = 3.5**2 * (share**2 + (1 - share) ** 2) / len(outcomes) ** 2 * 30 / 29
    worth = share * (1 - share) / (fit.bse[0] ** 2 + padding)
    assert 30 < worth < len(outcomes)
    assert stats.accuracy_interval(tasks) == pytest.approx(proportion_confint(share * worth, worth, method="wilson"))


def test_repeats_are_never_worth_more_than_independent_episodes():
    assert stats.accuracy_interval([(1, 2)] * 20) == pytest.approx(proportion_confint(20, 40, method="wilson"))


@pytest.mark.parametrize(("rose", "fell"), [(0, 0), (1, 0), (5, 0), (6, 0), (3, 3), (12, 3), (2, 9), (1300, 1190)])
def test_without_repeats_the_paired_test_is_mcnemars_exact_one(rose, fell):
    gains = [Fraction(1)] * rose + [Fraction(-1)] * fell + [Fraction(0)] * 7
    assert stats.sign_flip_p(gains) == pytest.approx(mcnemar([[3, rose], [fell, 4]], exact=True).pvalue)


@pytest.mark.parametrize("seed", range(8))
def test_with_repeats_the_paired_test_is_scipys_exact_permutation_test(seed):
    draw = random.Random(seed)
    gains = [Fraction(draw.randint(0, 4), 4) - Fraction(draw.randint(0, 2), 3) for _ in range(10)]
    twelfths = np.array([int(gain * 12) for gain in gains])
    expected = scipy_stats.permutation_test((twelfths,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert stats.sign_flip_p(gains) == pytest.approx(expected.pvalue)


def test_the_approximation_for_huge_samples_agrees_with_the_exact_test(monkeypatch):
    draw = random.Random(1)
    gains = [Fraction(draw.randint(-7, 8), 8) for _ in range(300)]
    exact = stats.sign_flip_p(gains)
    monkeypatch.setattr(stats, "_MOST_EXACT_SUMS", 0)
    assert 0.0001 < exact < 0.9
    assert stats.sign_flip_p(gains) == pytest.approx(exact, abs=0.001)


def test_a_paired_interval_is_walds_with_one_flip_added_each_way():
    gains = [1] * 12 + [-1] * 3 + [0] * 25
    padded = DescrStatsW([*gains, 1, -1])
    expected = scipy_stats.norm.interval(0.95, padded.mean, padded.std / padded.nobs**0.5)
    assert stats.difference_interval(gains) == pytest.approx(expected)


@pytest.mark.parametrize("gain", [-1, 0, 1])
@pytest.mark.parametrize("tasks", [1, 5, 500])
def test_a_paired_interval_has_width_and_holds_its_estimate_when_every_task_agrees(gain, tasks):
    low, high = stats.difference_interval([gain] * tasks)
    assert -1 <= low <= gain <= high <= 1
    assert low < high


def test_two_domains_are_compared_by_a_corrected_z_test():
    chess, chemistry = [1] * 14 + [0] * 5 + [-1], [1] * 6 + [0] * 20 + [-1] * 4
    variance = sum(
        np.sum((np.array([*gains, 1, -1]) - np.mean(gains)) ** 2 * ([1] * len(gains) + [0.5, 0.5])) / len(gains) ** 2
        for gains in (chess, chemistry)
    )
    z = (np.mean(chess) - np.mean(chemistry) - 1 / 40) / variance**0.5
    found = stats.two_sample_p(stats.bounded_mean(chess, -1), stats.bounded_mean(chemistry, -1), gains=True)
    assert found == pytest.approx(2 * scipy_stats.norm.sf(z))


def test_a_few_tasks_that_all_agree_are_not_taken_for_certain():
    # Five of five come up once in sixteen times, one way or the other, from an accuracy of a half.
    assert stats.two_sample_p(stats.proportion(5, 5), stats.proportion(100, 200), gains=False) > 1 / 16


def test_in_large_samples_the_domain_test_is_welchs():
    one, other = [1] * 12_200 + [0] * 27_800, [1] * 9000 + [0] * 21_000
    found = stats.two_sample_p(stats.bounded_mean(one, 0), stats.proportion(9000, 30_000), gains=False)
    assert found == pytest.approx(scipy_stats.ttest_ind(one, other, equal_var=False).pvalue, rel=0.03)


def test_holms_adjustment_is_statsmodels():
    p_values = [0.04, 0.001, 0.5, 0.012, 0.012, 0.9, 0.03]
    assert stats.holm(p_values) == pytest.approx(list(multipletests(p_values, method="holm")[1]))
