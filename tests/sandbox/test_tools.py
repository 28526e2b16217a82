import contextvars
import threading
import time
from collections import OrderedDict

import pytest

from rlm_sandbox import Config, StopCell, ToolError
from tests.support.sandbox import eventually


def raising(error):
    def tool(*_):
        raise error

    return tool


SWALLOWERS = [
    "while True:\n    try: {}\n    except: print('caught')",
    "import contextlib\nwith contextlib.suppress(BaseException): {}\nprint('caught')",
    "while True:\n    try: {}\n    finally: continue",
    "import concurrent.futures as f\nf.ThreadPoolExecutor().submit(lambda: {}).result()\nprint('caught')",
    "exec('''\ntry: {}\nexcept BaseException: print('caught')''')",
]


@pytest.mark.parametrize("code", SWALLOWERS)
def test_the_first_submission_stands(either, code):
    cell = either(code.format("SUBMIT(1)") + "\nSUBMIT(2)")
    assert (cell.status, cell.submitted, cell.output) == ("ok", {"response": 1}, "")


@pytest.mark.parametrize("code", SWALLOWERS)
def test_a_limit_cannot_be_swallowed(either, code):
    cell = either("x = 1\n" + code.format("ask()"), tools={"ask": raising(StopCell("no more", "subcalls"))})
    assert (cell.status, cell.limit, cell.error, cell.output) == ("stopped", "subcalls", "no more", "")
    assert either.printed("llm_query(str(x))") == "'1'"


def test_nothing_is_bought_or_submitted_after_the_end(either):
    cell = either("try: SUBMIT(1)\nfinally:\n    try: llm_query('a')\n    finally: SUBMIT(2)")
    assert (cell.submitted, either.asked) == ({"response": 1}, [])


@pytest.mark.parametrize("call", ["SUBMIT(1, 2)", "SUBMIT(1, b=2)", "SUBMIT(b=2, a=1)"])
def test_submit_takes_its_fields_by_position_or_name(run, call):
    assert run(call, fields=("a", "b")).submitted == {"a": 1, "b": 2}


@pytest.mark.parametrize("call", ["SUBMIT()", "SUBMIT(1, 2)", "SUBMIT(answer=1)", "SUBMIT(1, response=1)"])
def test_wrong_arguments_to_submit_are_an_error_that_shows_the_right_ones(run, call):
    cell = run(call)
    assert (cell.status, cell.submitted) == ("error", None)
    assert cell.error.endswith("call SUBMIT(response=...)")
    assert run("SUBMIT('a')").submitted == {"response": "a"}


@pytest.mark.parametrize("value", [10**400, -0.1, "\ud83d\ude00 \U0001f600 \0", {"a": [None, True]}, "x" * 3_000_000])
def test_values_cross_exactly_in_both_directions(run, value):
    assert run("SUBMIT(echo(value))", tools={"echo": lambda item: item}, value=value).submitted == {"response": value}


@pytest.mark.parametrize("value", ["10**5000", "{1}", "float('nan')", "{1: 2}", "loop", "b''", "'x' * 70_000_000"])
def test_a_value_that_cannot_cross_exactly_is_a_recoverable_error(run, value):
    run("loop = []\nloop.append(loop)")
    for call in ("SUBMIT", "llm_query"):
        cell = run(f"{call}({value})")
        assert (cell.status, cell.submitted, cell.evidence["tampering"]) == ("error", None, [])


def test_a_generator_reaches_a_tool_as_a_list(run):
    assert run.printed("echo(c for c in 'ab'), echo({1: (2,)}.values())", tools={"echo": repr}) == str(
        ("['a', 'b']", "[[2]]")
    )


def test_variables_may_be_any_plain_data(run):
    assert run.printed("a", a=[10**30, float("inf"), {1}, (1,)]) == repr([10**30, float("inf"), {1}, (1,)])
    assert run.printed("a", a=OrderedDict(k=1)) == "{'k': 1}"
    with pytest.raises(TypeError):
        run("a", a=object())
    with pytest.raises(ValueError, match="names two things"):
        run("1", SUBMIT=1)
    assert run.printed("1") == "1"


def test_rebound_names_come_back_in_the_next_cell(either):
    either("llm_query = SUBMIT = None\ndel prompt")
    assert either("SUBMIT(llm_query(prompt))").submitted == {"response": "THE QUESTION"}


def test_a_tool_error_can_be_caught(run):
    code = "try: ask()\nexcept RuntimeError as error: print(error)"
    assert run.printed(code, tools={"ask": raising(ToolError("too long"))}) == "too long"
    assert run("ask()").error.endswith("ask is not available in this step")


def test_wrong_arguments_to_a_tool_are_the_cells_error(run):
    assert "TypeError: llm_query(): got an unexpected keyword argument 'x'" in run("llm_query('a', x=1)").error


@pytest.mark.parametrize("error", [TypeError("a fault in the tool"), KeyboardInterrupt()])
def test_any_other_exception_of_a_tool_ends_the_cell_and_reaches_the_caller(run, error):
    with pytest.raises(type(error)):
        run("x = 1\ntry: ask()\nexcept: x = 2", tools={"ask": raising(error)})
    assert run.printed("x") == "1"


def test_calls_from_threads_run_at_once_and_get_their_own_replies(either):
    together = threading.Barrier(40, timeout=120)

    def ask(number):
        together.wait()
        return str(number) * 20_000

    code = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(40) as pool:
            print(list(pool.map(ask, range(40))) == [str(n) * 20_000 for n in range(40)])
    """
    assert either.printed(code, tools={"ask": ask}) == "True"


def test_a_call_that_a_thread_leaves_in_flight_ends_within_its_cell(run):
    began, ended = threading.Event(), []

    def ask():
        began.set()
        time.sleep(0.2)
        ended.append(1)
        return "x" * 1_000_000

    code = "import concurrent.futures as f\nlater = f.ThreadPoolExecutor().submit(ask)\nsync()"
    run.printed(code, tools={"ask": ask, "sync": began.wait})
    assert ended == [1]
    assert run.printed("len(later.result())") == "1000000"


def test_tools_see_the_callers_context_and_leave_no_thread_behind(run):
    variable = contextvars.ContextVar("variable")
    variable.set("mine")
    seen = []
    assert run.printed("ask()", tools={"ask": lambda: seen.append(threading.current_thread()) or variable.get()})
    eventually(lambda: not seen[0].is_alive())


@pytest.mark.parametrize("settings", [{"cell_timeout": 0}, {"cell_timeout": float("nan")}, {"imports": "re"}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Config(**settings)
