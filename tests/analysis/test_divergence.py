import pytest

from rlm_harness.analysis import analyse, load_study
from rlm_harness.report.sections import report_tables
from rlm_harness.report.wording import contrast_sentence
from tests.support.results import PUBLISHED_COUNTS, marks, study_of


def scored(arm, domain, correct, tasks=20, **fields):
    return marks(arm, "1 " * correct + "0 " * (tasks - correct), domain=domain, **fields)


def divergence(*parts):
    return analyse(study_of([each for part in parts for each in part])).divergence[0]


def test_a_flag_comes_with_offloading_templates_and_a_floor_warning():
    found = divergence(
        scored("open", "chess", 15, 15, verdict="ineligible", template="replay"),
        scored("open", "chess", 1, 5, first=15, subcalls=8, template="mate"),
        scored("open", "chemistry", 1),
        scored("no-tools", "chess", 0),
        scored("no-tools", "chemistry", 0),
    )
    [contrast] = found.contrasts
    assert contrast.flagged
    sentence = "chess +80 points, chemistry +5; 94% of correct chess episodes were offloaded"
    assert contrast_sentence(found, contrast) == sentence
    chess = found.domains["chess"]
    assert {name: part.effect for name, part in chess.templates.items()} == {"mate": 0.2, "replay": 1}
    assert (chess.score.subcalls_per_episode, chess.edge, found.domains["chemistry"].edge) == (2, None, "floor")


def test_a_domain_that_is_easy_for_both_arms_is_not_divergence():
    arms = [scored(arm, domain, right) for arm in ("open", "no-tools") for domain, right in (("chess", 20), ("cs", 0))]
    found = divergence(*arms)
    assert (found.measure, found.contrasts[0].p, found.domains["chess"].edge) == ("gain", 1, "ceiling")


def test_without_a_baseline_accuracy_is_tested_even_at_none_and_all():
    found = divergence(scored("open", "chess", 20), scored("open", "cs", 0))
    assert (found.measure, found.contrasts[0].high, found.contrasts[0].flagged) == ("accuracy", "chess", True)


def test_repeats_do_not_make_up_for_too_few_tasks():
    found = divergence(marks("open", ("1" * 30 + " ") * 4), marks("open", ("0" * 30 + " ") * 4, domain="cs"))
    assert (found.contrasts[0].status, found.contrasts[0].flagged) == ("not enough data", False)


def test_a_single_domain_is_said_to_be_not_enough_data():
    [table] = [
        each for each in report_tables(analyse(study_of(scored("open", "chess", 9)))) if each.name == "divergence"
    ]
    assert "not enough data to compare domains" in table.notes[0]


def test_the_correction_counts_only_the_pairs_that_were_tested():
    sizes = {"a": (15, 20), "b": (6, 20), "c": (10, 20), "tiny": (1, 2)}
    found = divergence(*(scored("open", domain, *size) for domain, size in sizes.items()))
    widest = found.contrasts[0]
    assert (widest.high, widest.low, widest.p_adjusted) == ("a", "b", pytest.approx(3 * widest.p))
    assert sum(contrast.p is None for contrast in found.contrasts) == 3


def test_the_published_table_flags_chess_against_chemistry_for_the_open_harness(tmp_path):
    (path := tmp_path / "published.csv").write_text(PUBLISHED_COUNTS)
    found = {each.arm: each for each in analyse(load_study(path)).divergence}
    flags = {arm: {(c.high, c.low) for c in each.contrasts if c.flagged} for arm, each in found.items()}
    assert (list(found), found["open"].baseline) == (["open", "restricted"], "raw")
    assert ("chess", "chemistry") in flags["open"]
    assert ("chess", "chemistry") not in flags["restricted"]
    assert not {("math", "chemistry"), ("chemistry", "math")} & flags["open"]
