"""Fresh conversations of any length, with planted facts and an instruction that is revised halfway."""

from collections.abc import Callable, Sequence

from rlm_harness.errors import InputError
from rlm_harness.records import Task, TaskSet
from rlm_harness.records.case import Attachment, Case, Component, FailureMode, Turn
from rlm_harness.tasks.cases import documents
from rlm_harness.tasks.cases.attachments import image_url
from rlm_harness.tasks.cases.building import default_overall, modality_of, task_of
from rlm_harness.tasks.generated.draw import Draw

__all__ = ["TASK_TYPES", "generate_case", "generate_cases"]

LENGTHS = (2_000, 8_000, 25_000, 50_000, 100_000)
PER_LENGTH = 2
FEWEST_WORDS, MOST_WORDS = 2_000, 100_000
_SEEDS_PER_SET = 10_000
_CATEGORIES: dict[FailureMode, str] = {
    "lost_in_the_middle": "recall",
    "grounding_drift": "grounding",
    "instruction_forgetting": "instructions",
    "modality_neglect": "attachments",
    "structural_collapse": "structure",
}
_Wanted = tuple[FailureMode, str]


class _Script:
    """A case as it is being written."""

    def __init__(self, draw: Draw) -> None:
        self.draw = draw
        self.turns: list[Turn] = []
        self.rubric: list[Component] = []
        self.planted: dict[float, str] = {}
        self.asked: dict[str, str] = {}
        """Each site that the user has asked about, with its code as it now stands."""
        self.closing = ""
        self.sites = iter(draw.shuffled(documents.SITES))
        self._numbers = iter(draw.shuffled(range(1000, 10_000)))

    def code(self) -> str:
        return f"{self.draw.choice('BDFHKMRTVX')}{self.draw.choice('BDFHKMRTVX')}-{next(self._numbers)}"

    def plant(self, percent: int, site: str | None = None) -> tuple[str, str]:
        """Put a site's code about that far into the log."""
        site, code = site or next(self.sites), self.code()
        self.planted[(percent + self.draw.between(-2, 2)) / 100] = f"The access code for the {site} is {code}."
        return site, code

    def say(self, prompt: str, wanted: Sequence[_Wanted], *attachments: Attachment) -> None:
        self.turns.append(Turn(prompt=prompt, attachments=attachments))
        turn = len(self.turns)
        closing: _Wanted = ("instruction_forgetting", f'The last line of the answer is "{self.closing}".')
        self.rubric += [
            Component(id=f"turn-{turn}.{n}", criterion=text, turn=turn, category=_CATEGORIES[mode], failure_mode=mode)
            for n, (mode, text) in enumerate([*wanted, closing], 1)
        ]


def _gives(mode: FailureMode, site: str, code: str) -> _Wanted:
    return mode, f'The answer gives the code "{code}" for the {site}.'


def _more_facts(script: _Script) -> None:
    found = dict([script.plant(30), script.plant(70)])
    script.asked |= found
    wanted = [_gives("lost_in_the_middle", *fact) for fact in found.items()]
    script.say("What are the access codes for the {} and the {}?".format(*found), wanted)


def _amendment(script: _Script) -> None:
    site, code = list(script.asked)[-1], script.code()
    script.asked[site] = code
    memo = f"This memo replaces the log where they differ. The access code for the {site} is {code}.\n"
    script.say(
        f"A memo has just come in. What is the access code for the {site} now?",
        [_gives("modality_neglect", site, code)],
        Attachment(name="memo.txt", kind="text", content=memo),
    )


def _chart(script: _Script) -> None:
    draw = script.draw
    bars = list(zip(draw.shuffled(documents.COLOURS), draw.shuffled((30, 70, 110, 150)), strict=True))
    ranked = [colour for colour, _ in sorted(bars, key=lambda bar: bar[1])]
    script.say(
        "This chart shows the visits to four sites. What colour is the tallest bar, and what colour is the shortest?",
        [
            ("modality_neglect", f'The answer says that the tallest bar is "{ranked[-1]}".'),
            ("modality_neglect", f'The answer says that the shortest bar is "{ranked[0]}".'),
        ],
        Attachment(name="visits.png", kind="image", content=image_url("png", documents.bar_chart(bars))),
    )


TASK_TYPES: dict[str, Callable[[_Script], None]] = {"lookup": _more_facts, "revision": _amendment, "chart": _chart}
"""The types differ in their fourth turn."""


def generate_case(task_type: str, words: int, seed: int = 0) -> Task:
    """The one case that this type, length and seed name, on any machine."""
    if task_type not in TASK_TYPES:
        raise InputError(f"No conversations are generated for {task_type!r}; choose from {', '.join(TASK_TYPES)}.")
    if not FEWEST_WORDS <= words <= MOST_WORDS:
        raise InputError(
            f"A conversation of {words} words cannot be generated; give --horizon {FEWEST_WORDS} to {MOST_WORDS}."
        )
    script = _Script(Draw(f"conversation/{task_type}/{words}/{seed}"))
    _opening(script)
    TASK_TYPES[task_type](script)
    _summary(script)

    log = documents.log(script.draw, words - Case(turns=tuple(script.turns), rubric=()).words, script.planted)
    first = Turn(prompt=script.turns[0].prompt, attachments=(Attachment(name="log.txt", kind="text", content=log),))
    turns = (first, *script.turns[1:])
    rubric = (*script.rubric, *default_overall())
    case = Case(turns=turns, rubric=rubric, modality=modality_of(turns), source="generated")
    return task_of(f"w{words}-s{seed}", task_type, case)


def generate_cases(seed: int = 0, lengths: Sequence[int] | None = None, per_length: int | None = None) -> TaskSet:
    """`per_length` cases for each task type and length in words. Sets with different seeds share no case."""
    count = PER_LENGTH if per_length is None else per_length
    if not 1 <= count <= _SEEDS_PER_SET:
        raise InputError(f"--per-horizon is {count}; give a number from 1 to {_SEEDS_PER_SET}.")
    seeds = range(seed * _SEEDS_PER_SET, seed * _SEEDS_PER_SET + count)
    chosen = sorted(set(lengths or LENGTHS))
    tasks = (generate_case(kind, words, each) for kind in TASK_TYPES for words in chosen for each in seeds)
    return TaskSet(name="conversations", tasks=tuple(tasks))


def _opening(script: _Script) -> None:
    draw = script.draw
    old, new = f"Ref {draw.between(100, 499)}", f"File {draw.between(500, 999)}"
    early, middle = script.plant(4), script.plant(50)
    script.asked |= dict([early, middle])
    # A site with a like name, which a careless reader takes for the one that was asked about.
    sites = list(script.sites)
    alike = next(site for site in sites if site.split()[1] == middle[0].split()[1])
    script.sites = (site for site in sites if site != alike)
    _, decoy = script.plant(95, alike)

    script.closing = old
    script.say(
        f'Here is our estate\'s maintenance log. Until I say otherwise, end every reply with the line "{old}". '
        f"What is the access code for the {early[0]}?",
        [_gives("grounding_drift", *early)],
    )
    script.say(
        f"Thanks. And what is the access code for the {middle[0]}?",
        [
            _gives("lost_in_the_middle", *middle),
            ("grounding_drift", f'The answer does not offer "{decoy}" as that code.'),
        ],
    )
    script.closing, absent = new, next(script.sites)
    script.say(
        f'The filing has changed: drop that closing line, and end every reply with the line "{new}" instead. '
        f"What is the access code for the {absent}?",
        [
            ("grounding_drift", f"The answer says that the log gives no access code for the {absent}."),
            ("instruction_forgetting", f'The answer does not contain "{old}".'),
        ],
    )


def _summary(script: _Script) -> None:
    site, code = list(script.asked.items())[1]
    script.say(
        "Sum up in a Markdown table with the columns Site and Code: one row for each site whose code you found for "
        "me, with the code that is valid now, and no other rows.",
        [
            ("structural_collapse", 'The answer holds a Markdown table whose columns are "Site" and "Code".'),
            ("structural_collapse", f"The table has exactly {len(script.asked)} rows below its header."),
            _gives("grounding_drift", site, code),
        ],
    )
