"""Each answer is worked out again from the prompt's text, by other means than the generator's."""

import contextlib
import functools
import io
import itertools
import math
import re

import chess
import pytest
from rdkit import Chem

from rlm_harness.errors import InputError
from rlm_harness.grading import check_gradable, grade
from rlm_harness.tasks import load_tasks
from rlm_harness.tasks.generated import DOMAINS, MAX_HORIZON, generate


def chess_answer(prompt):
    """Moves letters on a grid, without the library that the generator plays with."""
    start = re.sub(r"\d", lambda gap: "." * int(gap[0]), re.search(r"\(FEN\): (\S+)", prompt)[1]).replace("/", "")
    grid = dict(zip((file + rank for rank in "87654321" for file in "abcdefgh"), start, strict=True))
    for move in re.findall(STEP["chess"], prompt):
        grid[move[2:]], grid[move[:2]] = grid[move[:2]], "."
    return re.sub(r"\.+", lambda gap: str(len(gap[0])), "/".join(re.findall(".{8}", "".join(grid.values()))))


def check_legal(prompt):
    board = chess.Board(re.search(r"\(FEN\): (.+)", prompt)[1])
    assert board.is_valid()
    for move in map(chess.Move.from_uci, re.findall(STEP["chess"], prompt)):
        assert not board.is_game_over()
        assert board.is_legal(move)
        assert not (board.is_capture(move) or board.is_castling(move) or move.promotion)
        board.push(move)


def chemistry_answer(prompt):
    """Cuts and makes bonds in RDKit, and finds the carbons' numbers afresh for every step."""
    groups = dict(pair.split() for pair in re.search(r"first atom: (.+)\.", prompt)[1].split(", "))
    molecule = Chem.MolFromSmiles(re.search(r"\(SMILES\): (\S+)", prompt)[1])
    for step in re.findall(STEP["chemistry"], prompt, re.MULTILINE):
        verb, words = step.split()[1], step.rstrip(".").split()
        if verb == "Interconvert":
            molecule = interconvert(molecule, groups[words[2]], groups[words[4]])
        else:
            molecule = rebond(molecule, verb, *map(int, re.findall(r"\d+", step)[1:]))
    return Chem.MolToSmiles(molecule)


MAIN_CHAIN = Chem.MolFromSmarts("C(=O)([OH])" + "[CH1](*)" * 8 + "c")


def number(molecule):
    """The atoms of the main chain (10 is in the ring) and the first atom of each substituent, by carbon number."""
    [match] = molecule.GetSubstructMatches(MAIN_CHAIN)
    return {1: match[0], **dict(enumerate(match[3::2], start=2))}, dict(enumerate(match[4::2], start=2))


def rebond(molecule, verb, i, j):
    c, group = number(molecule)
    if verb == "Exchange":
        cut, made = [(c[i], group[i]), (c[j], group[j])], [(c[i], group[j]), (c[j], group[i])]
    elif verb == "Reverse":
        cut, made = [(c[i - 1], c[i]), (c[j], c[j + 1])], [(c[i - 1], c[j]), (c[i], c[j + 1])]
    else:
        before, after = (c[j], c[j + 1]) if j > i else (c[j - 1], c[j])
        cut = [(c[i - 1], c[i]), (c[i], c[i + 1]), (before, after)]
        made = [(c[i - 1], c[i + 1]), (before, c[i]), (c[i], after)]
    edited = Chem.RWMol(molecule)
    for bond in cut:
        edited.RemoveBond(*bond)
    for bond in made:
        edited.AddBond(*bond, Chem.BondType.SINGLE)
    return Chem.MolFromSmiles(Chem.MolToSmiles(edited))


def interconvert(molecule, one, other):
    c, group = number(molecule)
    bonds = [molecule.GetBondBetweenAtoms(c[n], group[n]).GetIdx() for n in group]
    pieces = Chem.MolToSmiles(Chem.FragmentOnBonds(molecule, bonds, dummyLabels=[(n, n) for n in group])).split(".")
    for n, (old, new) in itertools.product(group, [(one, other), (other, one)]):
        pieces = [f"[*:{n}]{new}" if piece == labelled(n, old) else piece for piece in pieces]
    return Chem.molzip(Chem.MolFromSmiles(re.sub(r"\[(\d)\*\]", r"[*:\1]", ".".join(pieces))))


@functools.cache
def labelled(n, group):
    return Chem.CanonSmiles(f"[{n}*]{group}")


def logic_answer(prompt):
    """Tries all four swaps of each round, and requires that exactly one is consistent with what was said."""
    knights = re.search(r"Knights: (.+?)\.", prompt)[1]
    seats = [None, *re.search(r"seat 8: (\w{8})", prompt)[1]]

    def consistent(statement, moving):
        speaker, mover, *others = map(int, re.findall(r"\d", statement))
        kinds = [seats[seat] in knights for seat in others]
        claim = (
            kinds[0] != ("knave" in statement) if len(kinds) == 1 else (kinds[0] == kinds[1]) != ("not" in statement)
        )
        return ((mover in moving) == claim) == (seats[speaker] in knights)

    for line in re.findall(STEP["logic"], prompt, re.MULTILINE):
        a, b, c, d = map(int, re.search(r"(\d) or (\d) swaps with (\d) or (\d)", line).groups())
        said = re.findall(r'\d says ".+?"', line)
        [(x, y)] = [swap for swap in itertools.product((a, b), (c, d)) if all(consistent(s, swap) for s in said)]
        seats[x], seats[y] = seats[y], seats[x]
    return [seats.index(name) for name in "ABCDEFGH"]


def cs_answer(prompt):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(re.search(r"```python\n(.+)```", prompt, re.DOTALL)[1], {})
    return printed.getvalue().strip()


def math_answer(prompt):
    values = {"gcd": math.gcd, "lcm": math.lcm, "binomial": math.comb}
    formulas = dict(line.split(" = ") for line in re.findall(STEP["math"], prompt, re.MULTILINE))
    wanted = [target := re.search(r"value of (N\d+)", prompt)[1]]
    while wanted:
        if needed := [name for name in re.findall(r"N\d+", formulas[wanted[-1]]) if name not in values]:
            wanted.append(needed[0])
        else:
            node = wanted.pop()
            values[node] = eval(formulas[node].replace("mod", "%").replace("^", "**"), values)
    return str(values[target])


STEP = {
    "chess": r"[a-h][1-8][a-h][1-8](?=\s)",
    "chemistry": r"^\d+\. .+",
    "logic": r"^Round \d+: .+",
    "cs": r"^[a-d].* % 100$",
    "math": r"^N\d+ = .+",
}
SOLVE = {
    "chess": chess_answer,
    "chemistry": chemistry_answer,
    "logic": logic_answer,
    "cs": cs_answer,
    "math": math_answer,
}


def gold(task):
    return Chem.CanonSmiles(task.answer) if task.domain == "chemistry" else task.answer


def check(task):
    assert SOLVE[task.domain](task.prompt) == gold(task)
    assert len(re.findall(STEP[task.domain], task.prompt, re.MULTILINE)) == task.horizon
    assert task.prompt.splitlines()[-1].startswith("solution = <")
    if task.domain == "chess":
        check_legal(task.prompt)


@pytest.mark.parametrize("domain", DOMAINS)
def test_a_second_method_reaches_every_answer_from_the_prompt(domain):
    for horizon, seed in [*itertools.product((1, 2, 3, 9, 40), range(6)), (1000, 0)]:
        check(generate(domain, horizon, seed))


@pytest.mark.slow
@pytest.mark.parametrize("domain", DOMAINS)
def test_the_default_set_and_the_longest_horizon_are_right(domain):
    for task in [*load_tasks("generated").tasks, *(generate(domain, MAX_HORIZON, seed) for seed in range(5))]:
        if task.domain == domain:
            check(task)


@pytest.mark.parametrize(("domain", "seed"), list(itertools.product(["chemistry", "logic", "cs", "math"], range(2))))
def test_a_slip_in_any_one_step_changes_the_answer(domain, seed):
    task = generate(domain, 25, seed)
    for step in re.finditer(STEP[domain], task.prompt, re.MULTILINE):
        slip = step[0].replace(") mod", " + 1) mod") if domain == "math" else ""
        assert SOLVE[domain](task.prompt[: step.start()] + slip + task.prompt[step.end() :]) != gold(task)


def test_a_chess_game_without_any_one_move_is_unplayable_or_ends_elsewhere():
    task = generate("chess", 150, 0)
    start = chess.Board(re.search(r"\(FEN\): (.+)", task.prompt)[1])
    moves = [chess.Move.from_uci(move) for move in re.findall(STEP["chess"], task.prompt)]

    def play(moves):
        pieces = start.piece_map()
        for move in moves:
            if move.from_square not in pieces:
                return None
            pieces[move.to_square] = pieces.pop(move.from_square)
        return pieces

    assert play(moves) == chess.BaseBoard(task.answer).piece_map()
    assert all(play(moves[:skip] + moves[skip + 1 :]) != play(moves) for skip in range(len(moves)))


@pytest.mark.parametrize("domain", DOMAINS)
def test_even_one_step_answers_are_varied_and_not_in_the_prompt(domain):
    tasks = [generate(domain, 1, seed) for seed in range(40)]
    assert len({str(task.answer) for task in tasks}) >= 36
    assert not any(len(task.answer) > 3 and str(task.answer) in task.prompt for task in tasks)


def test_a_seed_gives_the_same_tasks_on_every_machine():
    assert {domain: generate(domain, 30, 7).hash for domain in DOMAINS} == {
        "chess": "06897a9fd18ea916",
        "chemistry": "da6f3395a8a40f93",
        "logic": "07f22100b00e6796",
        "cs": "a6797e19b4f38e8d",
        "math": "dd8d42429d233df3",
    }


def test_a_task_does_not_depend_on_what_else_was_asked_for():
    few = load_tasks("generated", seed=3, horizons=[5], per_horizon=1).tasks
    many = load_tasks("generated", seed=3, horizons=[9, 2, 5, 5], per_horizon=3).tasks
    assert len(few) == 5
    assert all(task in many for task in few)
    assert len({task.key for task in many}) == len(many) == 45


def test_another_seed_shares_neither_keys_nor_prompts():
    tasks = [task for seed in (-1, 0, 1) for task in load_tasks("generated", seed=seed, horizons=[3]).tasks]
    assert len({task.key for task in tasks}) == len({task.prompt for task in tasks}) == 75
    assert {task.difficulty for task in tasks} == {"generated"}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"horizons": [0]}, "from 1 to 2000"), ({"horizons": [4, 2001]}, "2001"), ({"per_horizon": 0}, "--per-horizon")],
)
def test_a_size_out_of_range_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        load_tasks("generated", **options)


def test_an_unknown_domain_is_refused_with_the_valid_ones():
    with pytest.raises(InputError, match="chess, chemistry, logic, cs, math"):
        generate("physics", 3, 0)


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_grader_passes_the_answer_and_no_other(domain):
    tasks = [generate(domain, 12, seed) for seed in range(6)]
    for task, other in itertools.pairwise(tasks):
        check_gradable(task)
        right = grade(task, f"Working.\nsolution = {SOLVE[domain](task.prompt)}")
        wrong = grade(task, f"Working.\nsolution = {other.answer}")
        assert (right.correct, right.official, wrong.correct, wrong.official) == (True, True, False, False)
        assert not grade(task, task.prompt).correct
