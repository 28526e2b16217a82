"""Tokens and cost, where unknown is never zero."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rlm_harness.records import Result, Spend


@dataclass(frozen=True)
class Amount:
    """A sum over calls. Where some did not report theirs, `at_least` is only a lower bound."""

    at_least: float
    complete: bool

    @property
    def value(self) -> float | None:
        return self.at_least if self.complete else None

    def per(self, count: int) -> "Amount | None":
        return Amount(self.at_least / count, self.complete) if count else None


@dataclass(frozen=True)
class Usage:
    calls: int
    tokens: Amount
    reasoning_tokens: Amount
    cost: Amount
    """US dollars."""


@dataclass(frozen=True)
class Spending:
    root: Usage
    sub: Usage
    total: Usage


def usage(spends: Iterable[Spend], *, recorded: bool = True) -> Usage:
    spend = Spend.total(spends)
    return Usage(
        calls=spend.calls,
        tokens=Amount(spend.tokens, recorded and not spend.calls_without_tokens),
        reasoning_tokens=Amount(spend.reasoning_tokens, recorded and not spend.calls_without_reasoning_tokens),
        cost=Amount(spend.cost, recorded and not spend.calls_without_cost),
    )


def spending(results: Sequence[Result]) -> Spending:
    root, sub = Spend.total(result.root for result in results), Spend.total(result.sub for result in results)
    recorded = all(map(_recorded, results))
    return Spending(usage([root], recorded=recorded), usage([sub]), usage([root, sub], recorded=recorded))


def _recorded(result: Result) -> bool:
    """An answer with no call behind it was paid for somewhere that we cannot see."""
    return result.root.calls > 0 or result.outcome != "answered"


def tokens(result: Result) -> int | None:
    known = _recorded(result) and not (result.root.calls_without_tokens or result.sub.calls_without_tokens)
    return result.root.tokens + result.sub.tokens if known else None


def completion_tokens(result: Result) -> int | None:
    return None if tokens(result) is None else result.root.completion_tokens + result.sub.completion_tokens


def reasoning_tokens(result: Result) -> int | None:
    unknown = result.root.calls_without_reasoning_tokens or result.sub.calls_without_reasoning_tokens
    return result.root.reasoning_tokens + result.sub.reasoning_tokens if _recorded(result) and not unknown else None


def episode_spending(result: Result) -> dict[str, float | None]:
    """One episode's tokens and cost, by the names that a table of episodes gives them."""
    cells: dict[str, float | None] = {}
    for role, spend, recorded in (("root", result.root, _recorded(result)), ("sub", result.sub, True)):
        counted = recorded and not spend.calls_without_tokens
        cells[f"{role}_calls"] = spend.calls
        cells[f"{role}_tokens"] = spend.tokens if counted else None
        cells[f"{role}_cost"] = spend.cost if recorded and not spend.calls_without_cost else None
    priced = cells["root_cost"] is not None and cells["sub_cost"] is not None
    return cells | {
        "tokens": tokens(result),
        "completion_tokens": completion_tokens(result),
        "reasoning_tokens": reasoning_tokens(result),
        "cost": result.root.cost + result.sub.cost if priced else None,
    }
