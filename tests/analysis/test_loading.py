import pytest

from rlm_harness.analysis import analyse, load_study
from rlm_harness.errors import InputError
from rlm_harness.records import Sampling
from rlm_harness.report.tables import report_tables
from tests.support.results import marks, result, spend, write_run

BOTH = marks("no-tools", "0 0 1") + marks("open", "1 1 1")


def kinds(report):
    return {caveat.kind for caveat in report.caveats}


def test_an_unfinished_run_covers_only_what_every_arm_finished(tmp_path):
    results = marks("no-tools", "0 0 1 1") + marks("open", "1") + marks("open", "0", first=1, outcome="error")
    results += marks("open", "0", first=2, outcome="unfinished")
    report = analyse(load_study(write_run(tmp_path, results)))
    assert [(arm.score.n, arm.score.correct) for arm in report.arms.values()] == [(2, 0), (2, 1)]
    assert "only the 2 of 4 tasks that every arm finished" in report.caveats[0].message
    assert len(report.study.arm("no-tools").ahead) == 2


def test_an_unfinished_repeat_is_left_out_of_every_arm(tmp_path):
    report = analyse(load_study(write_run(tmp_path, marks("no-tools", "01 01") + marks("open", "11 1"))))
    assert [arm.score.n for arm in report.arms.values()] == [3, 3]
    assert "3 of 4 episodes an arm" in report.caveats[0].message


def test_a_finished_run_has_nothing_to_warn_of(tmp_path):
    assert analyse(load_study([write_run(tmp_path, BOTH), tmp_path / "episodes" / ".."])).caveats == ()


@pytest.mark.parametrize(
    ("manifest", "kind"),
    [
        ({"scripted": True}, "scripted"),
        ({"isolation": "unconfined"}, "unconfined"),
        ({"missing": ("logic/hard.json",)}, "partial_data"),
        ({"sub_model": "acme/larger"}, "sub_model"),
    ],
)
def test_what_weakens_a_run_is_said(tmp_path, manifest, kind):
    assert kinds(analyse(load_study(write_run(tmp_path, BOTH, **manifest)))) == {kind}


def test_only_arms_that_collide_are_named_by_model_and_then_by_run(tmp_path):
    paths = [
        write_run(tmp_path / "one", BOTH + marks("restricted", "0 0 0"), model="a"),
        write_run(tmp_path / "two", marks("open@a", "1") + marks("open@b", "1")),
        write_run(tmp_path / "x" / "one", marks("open", "1"), model="a"),
    ]
    names = [arm.name for arm in load_study(paths).arms]
    assert names == ["no-tools", "open@a#one", "restricted", "open@a#two", "open@b", "open@a#one-2"]


def test_an_episode_and_its_task_come_from_the_arms_own_run(tmp_path):
    paths = [write_run(tmp_path / m, marks("open", "1", answer=m), model=m, episodes=True) for m in "ab"]
    study = load_study(paths)
    [only] = study.arm("open@b").results
    assert study.episode("open@b", only.id).response == "b"
    assert study.task("open@b", only.task).key == only.task


def test_each_model_is_measured_against_its_own_no_tools_arm(tmp_path):
    arms = ("no-tools@a", "no-tools@b", "open@b", "open@a", "open@c")
    report = analyse(load_study(write_run(tmp_path, [each for arm in arms for each in marks(arm, "1 0")])))
    assert report.baselines == {"open@a": "no-tools@a", "open@b": "no-tools@b"}
    assert [found.measure for found in report.divergence] == ["gain", "gain", "accuracy"]


def test_the_baseline_of_the_same_run_is_preferred(tmp_path):
    report = analyse(load_study([write_run(tmp_path / name, BOTH, model="m") for name in "ab"]))
    assert report.baselines == {"open@m#a": "no-tools@m#a", "open@m#b": "no-tools@m#b"}


def test_a_baseline_with_another_model_or_other_settings_comes_with_warnings(tmp_path):
    plain = write_run(tmp_path / "a", marks("no-tools", "0"), model="a", sampling=Sampling(temperature=1))
    report = analyse(load_study([plain, write_run(tmp_path / "b", marks("open", "1"), model="b")]))
    assert report.baselines == {"open": "no-tools"}
    assert kinds(report) == {"different_models", "different_settings"}
    assert "temperature (unset against 1.0)" in report.caveats[1].message


def test_a_chosen_baseline_serves_every_other_arm(tmp_path):
    study = load_study(write_run(tmp_path, BOTH + marks("restricted", "0 1 0")))
    assert analyse(study, baseline="open").pairs == (("no-tools", "open"), ("restricted", "open"))
    with pytest.raises(InputError, match="no-tools, open, restricted"):
        analyse(study, baseline="opne")


@pytest.mark.parametrize(
    "text",
    [
        "arm,domain,correct,n\nopen,chess,3,1200\n",
        "arm,domain,correct,n\nｏｐｅｎ,chess,３,1.2E+03\n",
        "\ufeffPolicy;Domain;Correct;Total\r\n\r\nopen ;chess;3,0;1 200\r\nopen;Overall;3;1200\r\n",
        'Results\n\nn,correct,domain,arm\n"1,200",3.0,chess,open\n',
    ],
)
def test_counts_read_the_same_however_they_were_saved(tmp_path, text):
    (path := tmp_path / "counts.csv").write_bytes(text.encode())
    [arm] = load_study((), counts=path).counted
    assert (arm.name, list(arm.domains), arm.total.correct, arm.total.n) == ("open", ["chess"], 3, 1200)


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ("open,chess,30.6,400", "line 2: correct is '30.6'"),
        ("open,chess,3,1.200", "line 2: n is '1.200'"),
        ("open,chess,-1,400", "line 2: correct is '-1'"),
        ("open,chess,,400", "line 2: correct is ''"),
        ("open,chess,5,4", "5 correct of 4"),
        ("open,chess,0,0", "0 correct of 0"),
        ("open,chess,1,4\nOpen,Chess,2,4", "line 3: open has a second row for chess"),
        ("open,chess,1,4\n,cs,2,4", "line 3: the arm is empty"),
        ("", "holds no counts"),
    ],
)
def test_doubtful_counts_are_refused_by_line(tmp_path, rows, problem):
    (path := tmp_path / "counts.csv").write_text(f"arm,domain,correct,n\n{rows}\n")
    with pytest.raises(InputError, match=problem):
        load_study(path)


def counts_report(folder, text, **options):
    (path := folder / "paper.csv").write_text(text)
    return analyse(load_study(path), **options)


@pytest.mark.parametrize("summary", ["Average", "Avg.", "MEAN", "All domains", "Macro-average", "Total (n=800)"])
def test_a_papers_summary_row_is_no_domain(tmp_path, summary):
    text = f"Method,Domain,Correct,N\nRLM,chess,3,400\nRLM,mean fields,4,400\nRLM,{summary},7,800\n"
    [arm] = counts_report(tmp_path, text).study.counted
    assert (arm.name, list(arm.domains), arm.total.n) == ("RLM", ["chess", "mean fields"], 800)


def test_a_total_under_another_name_is_pointed_out(tmp_path):
    report = counts_report(tmp_path, "domain,correct,n\nchess,3,400\ncs,4,400\nLongCoT,7,800\n")
    assert "LongCoT equals the sum of the other rows" in report.caveats[-1].message


def test_models_name_the_arms_where_nothing_else_does_and_a_baseline_is_offered(tmp_path):
    text = "model,domain,correct,n\nGPT,chess,3,400\nGPT RLM,chess,40,400\n"
    assert "--baseline ARM" in counts_report(tmp_path, text).caveats[-1].message
    report = counts_report(tmp_path, text, baseline="GPT")
    assert (report.baselines, len(report.caveats)) == ({"GPT RLM": "GPT"}, 1)


def test_a_papers_domain_takes_a_runs_spelling(tmp_path):
    (tmp_path / "paper.csv").write_text("arm,domain,correct,n\nraw,CHESS,3,400\nraw,Go,1,400\n")
    run = write_run(tmp_path / "run", [result("open", 0, True, domain="chess")])
    assert list(load_study([run, tmp_path / "paper.csv"]).counted[0].domains) == ["chess", "Go"]


def test_counts_set_against_another_model_come_with_a_warning(tmp_path):
    text = "model,arm,domain,correct,n\na,raw,chess,3,400\nb,open,chess,40,400\n"
    assert "different_models" in kinds(counts_report(tmp_path, text, baseline="raw"))


def test_counts_whose_arms_are_in_an_unknown_column_say_what_to_call_it(tmp_path):
    with pytest.raises(InputError, match="name the column of arms `arm`"):
        counts_report(tmp_path, "agent,domain,correct,n\nraw,chess,3,400\nopen,chess,40,400\n")


def test_refused_images_are_said_at_the_top_since_they_can_make_the_whole_gain(tmp_path):
    results = marks("no-tools", "0 0", outcome="unsupported_input")
    results += marks("open", "1") + marks("open", "1", first=1, limits=("subcall_unsupported_input",))
    plain, rlm = analyse(load_study(write_run(tmp_path, results))).caveats
    assert (plain.kind, rlm.kind) == ("unsupported_input",) * 2
    assert ("in 2 of 2 episodes" in plain.message, "in 1 of 2 episodes" in rlm.message) == (True, True)


def test_chosen_arms_are_scored_on_the_tasks_that_they_all_finished(tmp_path):
    write_run(tmp_path, BOTH + marks("restricted", "1"))
    whole = analyse(load_study(tmp_path))
    assert [arm.score.n for arm in whole.arms.values()] == [1, 1, 1]
    assert "`report --arm no-tools,open` covers 3 tasks" in whole.caveats[0].message
    chosen = analyse(load_study(tmp_path, arms=["open", "no-tools"]))
    assert {name: arm.score.n for name, arm in chosen.arms.items()} == {"no-tools": 3, "open": 3}
    assert [caveat.message for caveat in chosen.caveats] == ["The figures leave out these arms: restricted."]


def test_arms_are_chosen_by_their_names_in_the_whole_report(tmp_path):
    paths = [write_run(tmp_path / name, BOTH, model=name) for name in "ab"]
    assert [arm.name for arm in load_study(paths, arms="open@b").arms] == ["open@b"]
    with pytest.raises(InputError, match="no arm named 'open'; choose from: no-tools@a, open@a"):
        load_study(paths, arms=["open"])


def test_further_repeats_reach_the_votes_and_leave_the_headline_alone(tmp_path):
    plain = [
        result("no-tools", task, answer == "R", repeat=repeat, answer=answer)
        for task, answers in enumerate(["aRR", "abc", "RRR"])
        for repeat, answer in enumerate(answers, 1)
    ]
    report = analyse(load_study(write_run(tmp_path, plain + marks("open", "1 1", root=spend(300)))))
    [comparison], [repeats] = report.comparisons, report.repeats
    assert ([arm.score.n for arm in report.arms.values()], comparison.overall.gain) == ([2, 2], 1)
    assert (repeats.repeats, repeats.tasks, repeats.pass_at[3], repeats.majority) == (3, 2, 0.5, 0.5)
    assert (comparison.matched_vote.voters, comparison.matched_vote.gain) == (3, 0.5)
    assert report_tables(report, ["matched-vote"])[0].rows
    assert "further repeats of no-tools" in report.caveats[0].message


def test_further_repeats_of_a_few_tasks_do_not_displace_those_of_all(tmp_path):
    report = analyse(load_study(write_run(tmp_path, marks("no-tools", "0011 01 01") + marks("open", "11 11 11"))))
    assert [(row.repeats, row.tasks) for row in report.repeats if row.arm == "no-tools"] == [(2, 3), (4, 1)]


@pytest.mark.parametrize("limit", ["subcall_rejected", "subcall_truncated", "subcall_context_length"])
@pytest.mark.parametrize(("hit", "said"), [(1, False), (2, True)])
def test_failed_sub_calls_are_said_at_the_top_from_one_episode_in_twenty(tmp_path, limit, hit, said):
    results = marks("open", "0 " * hit, limits=(limit,)) + marks("open", "1 " * (40 - hit), first=hit)
    notes = analyse(load_study(write_run(tmp_path, results))).caveats
    assert [(note.kind, "open 2 of 40" in note.message) for note in notes] == [(limit, True)] * said
