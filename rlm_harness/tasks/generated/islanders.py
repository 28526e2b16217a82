"""Logic: deduce from what knights and knaves say who changed seats in each round.

Those who speak or are spoken of stay seated, so every round can be undone and one slip always changes the answer.
"""

from pydantic import JsonValue

from rlm_harness.tasks.generated.draw import Draw

PROMPT = """\
Eight islanders, A to H, sit in seats 1 to 8. Knights always tell the truth, and knaves always lie.

Knights: {knights}. The others are knaves.
Seating at the start, from seat 1 to seat 8: {start}

In each round exactly two islanders swap seats. "1 or 2 swaps with 5 or 7" means that the islander in one of seats \
1 and 2 swaps with the islander in one of seats 5 and 7. Two statements tell you which. A number always stands for \
whoever is in that seat when the round begins. "P iff Q" is true when P and Q are both true or both false, and a \
knave's statement is false as a whole. Two islanders are "alike" if both are knights or both are knaves.

Rounds ({count}):
{rounds}

Give the seat numbers of A, B, C, D, E, F, G and H after the last round, in that order, as a list in square brackets. \
End your reply with one line of this form:
solution = <list of eight integers>"""


def write(draw: Draw, horizon: int) -> tuple[str, JsonValue]:
    knights = sorted(draw.shuffled("ABCDEFGH")[:4])
    seating = dict(enumerate(draw.shuffled("ABCDEFGH"), start=1))
    start = "".join(seating.values())
    rounds = [f"Round {number}: {_round(draw, seating, knights)}" for number in range(1, horizon + 1)]
    prompt = PROMPT.format(knights=", ".join(knights), start=start, count=horizon, rounds="\n".join(rounds))
    return prompt, [*sorted(seating, key=lambda seat: seating[seat])]


def _round(draw: Draw, seating: dict[int, str], knights: list[str]) -> str:
    """Swap two seats, and describe that."""
    seats = draw.shuffled(seating)
    pairs = sorted(seats[:2]), sorted(seats[2:4])
    onlookers = {seat: seating[seat] in knights for seat in seats[4:]}
    (one, first), (other, second) = (_statement(draw, pair, onlookers) for pair in pairs)
    seating[one], seating[other] = seating[other], seating[one]
    return " swaps with ".join(f"{low} or {high}" for low, high in pairs) + f". {first} {second}"


def _statement(draw: Draw, pair: list[int], is_knight: dict[int, bool]) -> tuple[int, str]:
    """Which of the pair moves, and the statement that settles it."""
    speaker, one, other = draw.shuffled(is_knight)[:3]
    claim, holds = draw.choice(
        (
            (f"{one} is a knight", is_knight[one]),
            (f"{one} is a knave", not is_knight[one]),
            (f"{one} and {other} are alike", is_knight[one] == is_knight[other]),
            (f"{one} and {other} are not alike", is_knight[one] != is_knight[other]),
        )
    )
    named, unnamed = draw.shuffled(pair)
    return named if holds == is_knight[speaker] else unnamed, f'{speaker} says "{named} moves iff {claim}."'
