from dataclasses import dataclass

import dspy
import numpy as np
import pandas as pd
import pytest

import rlm_harness
from rlm_harness.agents.values import for_repl
from rlm_harness.errors import InputError
from tests.support.agents import script
from tests.support.server import ScriptedServer


@dataclass
class Sample:
    values: object


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        ([np.int64(1), np.float64(0.5), np.True_, np.str_("a"), np.array(7)], [1, 0.5, True, "a", 7]),
        ({np.int64(1): {np.int8(2)}, (np.int64(3), 4): None}, {1: {2}, (3, 4): None}),
        (np.array(["2024-05-04"], "datetime64[ns]"), ["2024-05-04T00:00:00.000000000"]),
        (Sample(np.array([1, "a"], object)), {"values": [1, "a"]}),
        ({pd.Timestamp("2024-05-04"): [pd.NaT, pd.NA]}, {"2024-05-04T00:00:00": [None, None]}),
    ],
)
def test_numpy_and_pandas_values_become_python_s_own(value, plain):
    assert repr(for_repl(value)) == repr(plain)


def test_an_array_reaches_the_repl():
    with ScriptedServer(script("SUBMIT(total=sum(map(sum, grid)))")) as server:
        lm = dspy.LM("openai/scripted", api_base=server.url, api_key="none", model_type="chat")
        with dspy.context(lm=lm):
            assert rlm_harness.RLM("grid -> total: int")(grid=np.arange(4).reshape(2, 2)).total == 6


@pytest.mark.parametrize(
    ("value", "said"),
    [
        (pd.DataFrame({"a": [1]}), r'`table` holds a DataFrame.*to_dict\("records"\)'),
        ({"column": [pd.Series([1])]}, "`table` holds a Series"),
        (object(), "`table` holds .*object"),
    ],
)
def test_an_input_that_is_not_plain_data_is_named_with_its_remedy(value, said):
    with pytest.raises(InputError, match=said):
        rlm_harness.RLM("table -> response")(table=value)


def test_a_value_that_holds_itself_is_refused():
    value = []
    value.append(value)
    with pytest.raises(InputError, match="holds itself"):
        for_repl(value)
