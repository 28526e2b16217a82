"""Tables of tokens and cost."""

from collections.abc import Callable

from rlm_harness.analysis import Report
from rlm_harness.analysis.scores import ArmSummary
from rlm_harness.analysis.spending import Amount, Usage
from rlm_harness.report.table import COUNT, DOLLARS, TEXT, TOKENS, Column, Style, Table, tabulate


def _per_correct(report: Report, name: str, title: str, style: Style, amount: Callable[[Usage], Amount]) -> Table:
    columns: list[Column[ArmSummary]] = [
        Column("arm", TEXT, lambda arm: arm.name),
        Column("total", style, lambda arm: amount(arm.spending.total)),
        Column("per episode", style, lambda arm: amount(arm.spending.total).per(arm.score.n)),
        Column("per correct", style, lambda arm: amount(arm.spending.total).per(arm.score.correct)),
        Column("root per correct", style, lambda arm: amount(arm.spending.root).per(arm.score.correct)),
        Column("sub-calls per correct", style, lambda arm: amount(arm.spending.sub).per(arm.score.correct)),
    ]
    totals = [amount(arm.spending.total) for arm in report.arms.values()]
    partial = any(total.at_least and not total.complete for total in totals)
    legend = f">= marks a lower bound: some calls did not report their {name}." if partial else ""
    return tabulate(name, title, report.arms.values(), columns, notes=[legend])


def tokens(report: Report) -> Table:
    return _per_correct(report, "tokens", "Tokens, prompt and completion", TOKENS, lambda usage: usage.tokens)


def cost(report: Report) -> Table:
    return _per_correct(report, "cost", "Cost", DOLLARS, lambda usage: usage.cost)


def side_spend(report: Report) -> Table:
    columns: list[Column[tuple[str, Usage]]] = [
        Column("role", TEXT, lambda row: row[0]),
        Column("calls", COUNT, lambda row: row[1].calls),
        Column("tokens", TOKENS, lambda row: row[1].tokens),
        Column("cost", DOLLARS, lambda row: row[1].cost),
    ]
    return tabulate("side-spend", "Judges and extraction, outside any arm", report.side_usage.items(), columns)
