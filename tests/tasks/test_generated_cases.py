import base64
import io
import re
from typing import get_args

import pytest
from PIL import Image

from rlm_harness.errors import InputError
from rlm_harness.records.case import FailureMode
from rlm_harness.tasks import load_tasks
from rlm_harness.tasks.cases.documents import COLOURS
from rlm_harness.tasks.cases.generated import TASK_TYPES, generate_case

FACT = r"The access code for the (\w+ \w+) is (\S+)\."


@pytest.mark.parametrize("words", [2_000, 2_001, 100_000])
def test_a_case_has_exactly_the_words_asked_for(words):
    assert {generate_case(kind, words).case.words for kind in TASK_TYPES} == {words}


def test_a_seed_names_the_same_cases_everywhere():
    first, other = (load_tasks("conversations", seed=seed, horizons=[2000]).tasks for seed in (0, 1))
    assert not {task.hash for task in first} & {task.hash for task in other}
    assert generate_case("chart", 2000).hash == "de50484cd7dac03c"


def test_the_turn_components_cover_every_failure_mode():
    cases = [generate_case(kind, 2000).case for kind in TASK_TYPES]
    assert {each.failure_mode for case in cases for each in case.rubric if each.turn} == set(get_args(FailureMode))
    assert all(10 <= sum(bool(each.turn) for each in case.rubric) <= 20 for case in cases)


@pytest.mark.parametrize("kind", TASK_TYPES)
def test_the_rubric_agrees_with_the_documents_as_they_stand_at_each_turn(kind):
    for seed in range(30):
        case = generate_case(kind, 2000, seed).case
        log = case.turns[0].attachments[0].content
        assert len(dict(re.findall(FACT, log))) == len(re.findall(FACT, log))
        for component in case.rubric:
            facts = dict(re.findall(FACT, " ".join(t for turn in case.turns[: component.turn] for t in turn.texts)))
            if wanted := re.search(r'gives the code "(.*)" for the (.*)\.', component.criterion):
                assert facts[wanted[2]] == wanted[1]
                if component.failure_mode == "lost_in_the_middle":
                    assert 0.25 < log.index(wanted[1]) / len(log) < 0.75
            if absent := re.search(r"no access code for the (.*)\.", component.criterion):
                assert absent[1] not in facts
        rows = next(int(found[1]) for each in case.rubric if (found := re.search(r"exactly (\d)", each.criterion)))
        assert rows == sum(any(site in turn.prompt for turn in case.turns) for site in facts)


def test_the_chart_shows_what_the_rubric_says():
    for seed in range(5):
        case = generate_case("chart", 2000, seed).case
        image = Image.open(io.BytesIO(base64.b64decode(case.turns[3].attachments[0].content.partition(",")[2])))
        areas = {colour: count for count, colour in image.convert("RGB").getcolors()}
        ranked = sorted(COLOURS, key=lambda name: areas[COLOURS[name]])
        wanted = [each.criterion.split('"')[1] for each in case.rubric if " bar " in each.criterion]
        assert wanted == [ranked[-1], ranked[0]]


@pytest.mark.parametrize("words", [16, 100_001])
def test_a_length_out_of_range_is_refused(words):
    with pytest.raises(InputError, match="2000 to 100000"):
        load_tasks("conversations", horizons=[words])
