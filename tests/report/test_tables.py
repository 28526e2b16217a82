import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from rlm_harness.analysis import analyse, load_study
from rlm_harness.report.sections import DETAILS, SECTIONS
from rlm_harness.report.table import p_value, percent, points
from rlm_harness.report.tables import episodes_csv, report_latex, report_markdown, report_tables, to_csv
from tests.support.results import marks, result, spend, study_of, sweep, write_run

AWKWARD = r"=a|b_c & 5% $x$ \input{y} <b>*z*</b> [l](u) `q` _e_ ~#^"


def awkward_report():
    return analyse(study_of(marks("open", "1 0", domain=AWKWARD)))


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("shown", "text"),
    [
        (percent(273 / 400), "68.3%"),
        (percent(1 / 5000), "<0.1%"),
        (percent(1999 / 2000), ">99.9%"),
        (percent(199 / 200, 0), ">99%"),
        (percent(1), "100.0%"),
        (points(-1e-9), "0.0"),
        (points(0.25), "+25.0"),
        (p_value(1e-9), "<0.001"),
        (p_value(0.0497), "0.0497"),
    ],
)
def test_rounding_never_changes_what_a_number_says(shown, text):
    assert shown == text


def test_a_name_stays_one_cell_of_plain_text_in_markdown():
    tokens = MarkdownIt().enable("table").parse(report_markdown(awkward_report(), ["domains"]))
    cells = [[(child.type, child.content) for child in token.children] for token in tokens if token.children]
    assert [("text", AWKWARD)] in cells


def test_a_name_stays_one_cell_of_plain_text_in_latex():
    [line] = [line for line in report_latex(awkward_report(), ["domains"]).splitlines() if line.startswith("open")]
    name = re.split(r"(?<!\\)&", line)[1]
    assert r"\textbackslash{}input\{y\}" in name
    assert not re.search(r"[\\{}%$_#~^<>|]", re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]\}", "", name))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_and_wide_tables_stay_on_the_page(tmp_path):
    body = report_latex(analyse(study_of(sweep(50, repeats=2))), ["scores", *SECTIONS]) + report_latex(awkward_report())
    packages = body.splitlines()[0].removeprefix("% Needs ")
    (tmp_path / "a.tex").write_text(rf"\documentclass{{article}}{packages}\begin{{document}}{body}\end{{document}}")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "a.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout
    assert b"Overfull \\hbox" not in done.stdout


def test_a_name_is_no_formula_in_a_csv():
    assert rows(to_csv(report_tables(awkward_report(), ["domains"])[0]))[0]["domain"] == "'" + AWKWARD


def test_every_table_is_a_rectangle_with_distinct_csv_columns():
    for table in report_tables(analyse(study_of(sweep(50, repeats=2))), ["scores", *SECTIONS, *DETAILS]):
        header, *body = csv.reader(io.StringIO(to_csv(table)))
        assert len(set(header)) == len(header)
        assert [len(row) for row in body] == [len(header)] * len(table.rows)


def test_the_episodes_csv_holds_every_episode_that_ended_and_keeps_answers_inert(tmp_path):
    results = [result("open", 0, True, answer='=HYPERLINK("x")\n2', root=spend(5, None)), *marks("no-tools", "0 1")]
    ours, _, ahead = rows(episodes_csv(load_study(write_run(tmp_path, results))))
    assert (ours["extracted"], ours["tokens"], ours["cost"]) == ('\'=HYPERLINK("x")\n2', "5", "")
    assert (ours["in_headline"], ahead["in_headline"]) == ("True", "False")


def test_the_docs_list_every_table():
    page = (Path(__file__).parents[2] / "docs" / "reports.md").read_text()
    assert not [name for name in (*SECTIONS, *DETAILS) if f"`{name}`" not in page]
