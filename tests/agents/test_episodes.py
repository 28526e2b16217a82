import threading
import time

import pytest

from rlm_harness.demo.scripted.protocol import is_root_request, last_output, step_number
from rlm_harness.records import Allowance, Sampling
from tests.support.agents import DELEGATE, Raw, script, successor
from tests.support.server import Fault, text_of

DONE = "SUBMIT(response='solution = 1')"


def test_the_baseline_is_one_call_with_the_question_verbatim(play):
    played = play(script(sub=successor), "no-tools")
    assert [request["messages"] for request in played.server.requests] == [
        [{"role": "user", "content": "What follows 0?"}]
    ]
    assert (played.result.grade.correct, played.result.audit.verdict, played.result.root.calls) == (True, "eligible", 1)


def test_an_episode_holds_each_sub_call_under_its_cell(play):
    played = play(script(*DELEGATE, sub=successor), "restricted", settings={"sub_model": "openai/small"})
    first, second = played.steps
    assert (first.reasoning, first.code, first.output) == ("A plan.", DELEGATE[0], "solution = 1\n")
    assert [(call.model, call.prompt, call.response) for call in first.subcalls] == [
        ("openai/small", "What follows 0?", "solution = 1")
    ]
    assert (second.subcalls, played.episode.response, played.episode.submitted) == ((), "solution = 1", True)
    assert [request["model"] for request in played.server.requests] == ["root", "small", "root"]
    assert (
        played.result.root.tokens + played.result.sub.tokens
        == played.server.prompt_tokens + played.server.completion_tokens
    )


def test_every_kind_of_call_gets_the_same_settings_and_no_others(play):
    sampling = Sampling(temperature=0.3, max_tokens=900, extra={"top_p": 0.5})
    played = play(script(*DELEGATE, sub=successor), settings={"sampling": sampling, "policies": ["open", "no-tools"]})
    settings = [{k: v for k, v in request.items() if k != "messages"} for request in played.server.requests]
    assert len(settings) == 4
    assert all(each == settings[0] for each in settings)
    assert (settings[0]["temperature"], settings[0]["top_p"], settings[0].get("reasoning_effort")) == (0.3, 0.5, None)


def test_a_batch_is_sent_at_once_and_returned_in_order(play):
    together = threading.Barrier(6)

    def sub(text):
        together.wait(60)
        return text * 2

    played = play(script("print(llm_query_batched(list('abcaab')))", DONE, sub=sub))
    assert played.steps[0].output == "['aa', 'bb', 'cc', 'aa', 'aa', 'bb']\n"
    assert [call.prompt for call in played.steps[0].subcalls] == list("abcaab")


def test_restricted_instructions_never_advise_computing(play):
    played = play(script("llm_query_batched(['a', 'b'])", DONE), "restricted", max_subcalls=1)
    told = text_of(played.server.requests[-1])
    assert "a language model must carry out every step" in told
    for advice in ("compute in code", "Use Python code for", "import dspy", "rlm_query"):
        assert advice not in told


def test_the_model_sees_what_was_printed_and_the_line_of_the_error(play):
    played = play(script("kept = 5\nprint('before')\n1 / 0", "print(kept)", DONE))
    seen = last_output(played.server.requests[1]["messages"])
    assert "before" in seen
    assert "ZeroDivisionError" in seen
    assert (played.steps[0].status, played.steps[0].error_line, played.steps[1].output) == ("error", 3, "5\n")


def test_a_reply_without_code_costs_one_request_and_the_model_goes_on(play):
    played = play(script(Raw("I think it is 1."), Raw(""), DONE))
    assert [step.status for step in played.steps] == ["no_code", "no_code", "ok"]
    assert played.server.received == played.result.root.calls == 3
    assert "held no code" in last_output(played.server.requests[1]["messages"])
    assert played.result.grade.correct


def test_replies_without_code_end_the_episode_at_their_cap(play):
    played = play(script(Raw("Hello.")))
    assert (played.episode.outcome, len(played.steps), played.episode.response) == ("limit", 5, None)
    assert "bad_replies" in played.result.limits


def test_an_answer_extracted_after_the_last_step_is_marked(play):
    played = play(script("print(1)", extracted="solution = 1"), max_steps=2)
    assert (played.result.grade.correct, played.result.submitted, played.result.limits) == (True, False, ("steps",))
    assert played.result.root.calls == 3


@pytest.mark.parametrize("policy", ["no-tools", "open"])
@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        (Fault.truncated(), "truncated"),
        (Fault.truncated(f"<code>\n{DONE}\n</code> solution = 1"), "truncated"),
        (Fault.context_length(), "context_length"),
    ],
)
def test_a_root_call_that_cannot_finish_is_its_own_outcome_and_is_not_retried(play, policy, fault, outcome):
    played = play(lambda request: fault, policy)
    assert (played.result.outcome, played.result.grade.correct, played.steps) == (outcome, False, ())
    assert played.server.received == 1
    assert play(lambda request: fault, policy).server.received == 0


def test_a_sub_call_that_is_too_long_is_readable_in_the_repl(play):
    cell = "try:\n    llm_query('long')\nexcept Exception as e:\n    print(e)\nprint(llm_query_batched(['long', 'ok']))"
    played = play(script(cell, DONE, sub=lambda text: Fault.context_length() if text == "long" else "fine"))
    first, second = played.steps[0].output.splitlines()
    assert "too long" in first
    assert second.startswith(("['[ERROR] ", '["[ERROR] '))
    assert second.endswith("'fine']")
    assert played.result.outcome == "answered"


def test_a_sub_call_that_the_server_fails_is_an_error_that_a_resume_retries(play):
    cells = ("a = llm_query('a')", "try:\n    b = llm_query('b')\nexcept BaseException:\n    b = ''", "SUBMIT(a + b)")
    played = play(script(*cells, sub=lambda text: Fault.error(503) if text == "b" else "solution = "))
    assert (played.result.outcome, played.progress.errors) == ("error", 1)
    again = play(script(*cells, sub=lambda text: "1"))
    assert (again.episode.response, again.result.grade.correct) == ("solution = 1", True)
    assert again.server.received == 2


def test_a_resume_brings_variables_back_even_if_prompts_differ_each_time(play):
    cells = ("import uuid\na = llm_query(str(uuid.uuid4()))", "while True: pass", Fault.error(503))
    assert play(script(*cells, sub=lambda text: "solution = 1"), cell_timeout=0.3).result.outcome == "error"
    again = play(script(*cells[:2], "SUBMIT(a)"), cell_timeout=0.3)
    assert (again.episode.response, again.server.received) == ("solution = 1", 1)
    assert [step.status for step in again.steps] == ["ok", "killed", "ok"]


def test_the_sub_call_limit_cannot_be_swallowed(play):
    cell = (
        "n = 0\nwhile True:\n    try:\n        llm_query('x')\n        n += 1\n    except BaseException:\n        pass"
    )
    played = play(script(cell, "print(n)", DONE), max_subcalls=3)
    assert (played.steps[0].status, played.steps[1].output) == ("stopped", "3\n")
    assert (played.result.subcalls, played.result.limits) == (3, ("subcalls",))


def test_an_episode_budget_counts_root_and_sub_calls(play):
    played = play(script("while True: llm_query('x')"), settings={"episode_allowance": Allowance(calls=4)})
    assert (played.result.outcome, played.result.limits, played.server.received) == ("limit", ("calls",), 4)


def test_long_output_is_cut_in_the_middle_and_counted_as_a_limit(play):
    played = play(script("print('a' * 500 + 'z' * 500, end='')", DONE), max_output_chars=100)
    assert played.steps[0].output == "a" * 50 + "\n... (900 characters omitted) ...\n" + "z" * 50
    assert last_output(played.server.requests[1]["messages"]) == played.steps[0].output
    assert played.result.limits == ("output_chars",)


@pytest.mark.parametrize(
    ("value", "response"),
    [("10 ** 30", "1" + "0" * 30), ("{3}", "{3}"), ("float('nan')", "nan"), ("'\\ud800'", "\\ud800")],
)
def test_an_odd_submission_is_exact_or_a_recoverable_error(play, value, response):
    played = play(script(f"SUBMIT(response={value})", DONE))
    assert played.episode.response == response or "[Error]" in played.steps[0].output


@pytest.mark.parametrize("value", ["10 ** 5000", "loop"])
def test_a_submission_that_has_no_text_does_not_end_in_an_error(play, value):
    played = play(script(f"loop = []\nloop.append(loop)\nSUBMIT(response={value})", DONE))
    assert played.result.outcome == "answered"


def _recursing(request):
    messages = request["messages"]
    if not is_root_request(messages):
        return "solution = 1"
    if "Total length: 5 characters" in text_of(request):
        return script("print('rlm_query' in globals())\nSUBMIT(llm_query(prompt))")(request)
    return script("x = rlm_query('inner')", "SUBMIT(x)")(request)


def test_rlm_query_starts_a_child_episode_down_to_the_depth_limit(play):
    played = play(_recursing, max_depth=2, settings={"sub_model": "openai/small"})
    (child,) = played.steps[0].children
    assert (child.prompt, child.response, child.steps[0].output) == ("inner", "solution = 1", "False\n")
    assert (played.result.grade.correct, played.result.root.calls, played.result.sub.calls) == (True, 2, 2)
    assert [request["model"] for request in played.server.requests] == ["root", "small", "small", "root"]


def test_children_share_the_limit_on_sub_calls(play):
    played = play(_recursing, max_depth=2, max_subcalls=1, max_steps=2)
    assert played.steps[0].children[0].steps[0].status == "stopped"


def test_a_finished_child_is_not_played_again_on_resume(play):
    def failing(request):
        return Fault.error(503) if step_number(request["messages"]) == 2 else _recursing(request)

    assert play(failing, max_depth=2).result.outcome == "error"
    again = play(_recursing, max_depth=2)
    assert (again.result.grade.correct, again.server.received, len(again.steps[0].children)) == (True, 1, 1)


SOLVER = """import re
total = 1
for word in re.findall(r"\\d+", prompt):
    total = (total * 31 + int(word) ** 2) % 97
print("ran", total)
SUBMIT(response=f"solution = {total}")"""


def test_restricted_live_refuses_a_solver_and_tells_the_model_why(play):
    played = play(script(SOLVER, *DELEGATE, sub=successor), "restricted-live")
    assert [step.status for step in played.steps] == ["refused", "ok", "ok"]
    assert "none of this cell ran" in last_output(played.server.requests[1]["messages"])
    assert (played.result.refusals, played.result.audit.verdict, played.result.grade.correct) == (1, "eligible", True)


def test_the_same_solver_runs_under_restricted_and_is_ineligible(play):
    played = play(script(SOLVER), "restricted")
    assert played.steps[0].output.startswith("ran")
    assert played.result.audit.verdict == "ineligible"


def test_the_repl_cannot_read_the_run_or_the_environment(play, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-the-sandbox")
    played = play(
        script(f"print(open({str(tmp_path / 'run/tasks.jsonl')!r}).read())", "import os\nprint(os.environ)", DONE)
    )
    assert "PermissionError" in played.steps[0].output
    assert "sk-not" not in played.steps[1].output


def test_a_resume_gives_threads_their_replies_in_the_order_that_they_first_came(play):
    cell = """from concurrent.futures import ThreadPoolExecutor, as_completed
pool = ThreadPoolExecutor(4)
order = [done.result() for done in as_completed([pool.submit(llm_query, text) for text in 'abcd'])]
print(''.join(order))"""

    def sub(text):
        time.sleep("dcba".index(text) * 0.2)
        return text

    seen = play(script(cell, Fault.error(503), sub=sub)).steps[0].output.strip()
    again = play(script(cell, "SUBMIT(''.join(order))"))
    assert again.episode.response == seen or "diverged_on_resume" in again.result.limits
    assert again.server.received == 1


def test_a_cell_that_prints_something_else_on_resume_is_marked(play):
    cell = "import uuid\nprint(uuid.uuid4())"
    play(script(cell, Fault.error(503)))
    assert play(script(cell, DONE)).result.limits == ("diverged_on_resume",)


def test_replies_to_an_abandoned_try_at_a_cell_are_paid_for_and_never_used(play):
    cell = "import uuid\ngot = [llm_query(f'{uuid.uuid4()} {letter}') for letter in 'abcd']"
    first = play(script(cell, sub=lambda text: Fault.error(503) if text.endswith("c") else text[-1]))
    assert first.result.outcome == "error"
    play(script(cell, Fault.error(503), sub=lambda text: text[-1]))
    last = play(script(cell, "SUBMIT(''.join(got))"))
    assert last.episode.response == "abcd"
    assert [call.response for call in last.steps[0].subcalls] == list("abcd")
    assert last.result.sub.calls == 8


def test_a_resume_does_not_charge_an_episode_for_running_its_cells_again(play):
    cell = "import time\ntime.sleep(1)"
    first = play(script(cell, Fault.error(503)))
    again = play(script(cell, DONE))
    new_work = again.steps[1].seconds + again.steps[1].calls[-1].seconds
    assert again.episode.seconds - first.episode.seconds - new_work < 1
