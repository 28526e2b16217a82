"""Tables of tokens and cost, and of accuracy against them and against the horizon."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from rlm_harness.analysis import Report
from rlm_harness.analysis.caveats import plural
from rlm_harness.analysis.curves import Bin, Curves
from rlm_harness.analysis.scores import ArmSummary, Rate
from rlm_harness.analysis.spending import Amount, Usage
from rlm_harness.report import table
from rlm_harness.report.table import COUNT, COUNT_SPAN, DOLLARS, TEXT, TOKENS, Column, Style, Table, tabulate


class _Point(NamedTuple):
    arm: str
    part: str | None
    place: object
    rate: Rate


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


def regression(report: Report) -> Table:
    columns: list[Column[Curves]] = [
        Column("arm", TEXT, lambda row: row.arm),
        Column("tokens", TEXT, lambda row: row.measure),
        Column("episodes", COUNT, lambda row: row.regression.n),
        Column("odds ratio", table.RATIO, lambda row: row.regression.odds_ratio),
        Column("95% CI", table.RATIO_SPAN, lambda row: row.regression.interval, "odds_ratio"),
        Column("p", table.P_VALUE, lambda row: row.regression.p),
    ]
    notes = [sentence for row in report.curves for sentence in _about_fit(row)]
    if any(row.regression.odds_ratio for row in report.curves):
        notes.append("Models think longer on harder questions, so this shows association, not cause.")
    return tabulate("regression", "Odds of success for each doubling of tokens", report.curves, columns, notes=notes)


def _about_fit(row: Curves) -> Iterator[str]:
    fit = row.regression
    if fit.problem:
        yield f"{row.arm}: cannot be fitted; {fit.problem}."
    else:
        uniform = f"; leaves out {', '.join(fit.left_out)} (all right or all wrong)" if fit.left_out else ""
        yield f"{row.arm}: controls for {', '.join(fit.controls) or 'nothing, as no control varies'}{uniform}."


def _curve(name: str, title: str, points: list[_Point], axes: list[Column[_Point]], notes: list[str]) -> Table:
    columns: list[Column[_Point]] = [
        Column("arm", TEXT, lambda point: point.arm),
        *axes,
        Column("n", COUNT, lambda point: point.rate.n),
        Column("accuracy", table.PERCENT, lambda point: point.rate.accuracy),
        Column("95% CI", table.PERCENT_SPAN, lambda point: point.rate.interval, "accuracy"),
    ]
    return tabulate(name, title, points, columns, notes=notes, labels=1 + len(axes))


def _binned(report: Report, bins: Callable[[Curves], tuple[Bin, ...]]) -> list[_Point]:
    varied = [row for row in report.curves if len(bins(row)) > 1]
    return [_Point(row.arm, row.measure, (each.low, each.high), each.rate) for row in varied for each in bins(row)]


def by_tokens(report: Report) -> Table:
    axes: list[Column[_Point]] = [
        Column("kind", TEXT, lambda point: point.part),
        Column("tokens", COUNT_SPAN, lambda point: point.place),
    ]
    notes = [
        f"{row.arm}: leaves out {plural(row.unmeasured, 'episode')} with an error or an unknown count."
        for row in report.curves
        if row.unmeasured
    ]
    return _curve("by-tokens", "Accuracy by decile of tokens", _binned(report, lambda row: row.by_tokens), axes, notes)


def by_prompt_length(report: Report) -> Table:
    points = _binned(report, lambda row: row.by_prompt_chars)
    axis = Column[_Point]("characters", COUNT_SPAN, lambda point: point.place)
    return _curve("by-prompt-length", "Accuracy by decile of prompt length", points, [axis], [])


def by_horizon(report: Report) -> Table:
    points = []
    for row in report.curves:
        pooled = {"(all)": row.by_horizon} if len(row.by_domain_and_horizon) > 1 else {}
        for domain, curve in {**pooled, **row.by_domain_and_horizon}.items():
            points += [_Point(row.arm, domain, horizon, rate) for horizon, rate in curve.items()]
    axes: list[Column[_Point]] = [
        Column("domain", TEXT, lambda point: point.part),
        Column("horizon", COUNT, lambda point: point.place),
    ]
    return _curve("by-horizon", "Accuracy against horizon", points, axes, [])
