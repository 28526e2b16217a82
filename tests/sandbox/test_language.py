"""Ordinary Python gives what CPython gives, under every policy."""

import contextlib
import io
import sys
import textwrap
import types

import pytest

PROGRAMS = {
    "augmented": "d = {'k': 1}\nd['k'] += 1\nclass A: n = 0\nA.n += 2\nxs = [1, 2]\nxs[:1] *= 2\nprint(d, A.n, xs)",
    "underscores": """
        def _helper(_x): return _x + 1
        class A:
            def __init__(self): self._x, self.__y = 1, 2
            def y(self): return self.__y
        print(_helper(A()._x), A().y(), A().__dict__, vars(A()))
    """,
    "annotations": "x: int = 0\ndef f(a: 'list[int]') -> int: return 1\nprint(x, f.__annotations__)",
    "future": "from __future__ import annotations\ndef f(a: Unknown): pass\nprint(f.__annotations__)",
    "dataclasses": """
        from dataclasses import asdict, dataclass, field, replace
        from typing import ClassVar, get_type_hints
        @dataclass(frozen=True, order=True, slots=True)
        class P:
            x: 'int'
            tags: list = field(default_factory=list)
            kind: ClassVar[str] = 'p'
        print(P(1), asdict(replace(P(1), x=2)), P(1) < P(2), get_type_hints(P)['x'])
    """,
    "nonlocal": "def f():\n    n = 0\n    def g():\n        nonlocal n\n        n += 1\n    g(); return n\nprint(f())",
    "match": """
        for v in ([1, 2, 3], {'a': 1}, 3j, 'x'):
            match v:
                case [a, *rest]: print(a, rest)
                case {'a': a}: print(a)
                case complex(imag=i): print(i)
                case _: print('other')
    """,
    "classes": """
        import abc
        class A(metaclass=abc.ABCMeta):
            'Doc.'
            def __init__(self): self.v = 1
            def __repr__(self): return f'{self.__class__.__name__}({self.v})'
            def __getattribute__(self, name): return object.__getattribute__(self, name)
        class B(A):
            def __init__(self):
                super().__init__()
                self.__dict__.update(w=2)
            def __getattribute__(self, name): return super().__getattribute__(name)
        print(B(), B().w, A.__doc__, [c.__name__ for c in B.__mro__], '__repr__' in A.__dict__, B().__repr__.__self__)
    """,
    "main": "if __name__ == '__main__':\n    print('main')",
    "format": "print('{0} {x.real:>4} {0!r}'.format('a', x=3), '%s' % 1, f'{2:{3}d}')",
    "star": "from itertools import *\nfrom collections import *\nfrom math import *\nprint(list(chain('a')), sqrt(4))",
    "counter": "from collections import Counter\nc = Counter('abb')\nc['z'] += 1\nprint(c.most_common(), c - c)",
    "print": "def f():\n    print('a', 'b', sep='-', end='!\\n')\nf()\nprinted = 1\nlist(map(print, [printed]))\npass",
    "evaluated once": "xs = iter([(1, 2), (3, 4)])\na, b = c = next(xs)\nprint(a, b, c)",
    "loops": """
        def g():
            'Doc.'
            yield from (x * y for x in range(3) if x for y in range(2))
        for i in g():
            if i == 9: break
        else:
            print('no break', g.__doc__)
        while (i := i - 1) > 0: pass
        print(i, {k: v for k, v in zip('ab', g())}, (lambda: 0)(), (lambda: None)())
    """,
    "exceptions": """
        import contextlib
        def f():
            try: raise KeyError(1)
            finally: return 2
        with contextlib.suppress(ZeroDivisionError): 1 / 0
        try: raise ExceptionGroup('g', [ValueError()])
        except* ValueError as e: print(f(), repr(e))
    """,
    "async": """
        async def numbers():
            yield 1
        async def main(): return [n async for n in numbers()]
        try: main().send(None)
        except StopIteration as stop: print(stop.value)
    """,
    "exec": """
        space = {}
        exec('def f(n):\\n    return [i for i in range(n)]', space)
        def g(a): return eval(' a + 1'), sorted(locals())
        print(space['f'](2), sorted(space), g(1), eval(compile('1 + 1', 'f', 'eval')), list(map(eval, ['1', b'2'])))
        print(eval('[x for x in (1, 2)]', {'__builtins__': {}}))
    """,
    "library": """
        import copy, datetime, enum, functools, json, operator, re, string, time, collections.abc as abc
        from concurrent import futures
        from collections import namedtuple
        from fractions import Fraction
        from decimal import Decimal
        P, C = namedtuple('P', 'x y'), enum.Enum('C', 'red')
        @functools.lru_cache
        def f(n): return n
        print(P(1, 2)._replace(x=3)._asdict(), C.red, f(1), f.__wrapped__(2), copy.deepcopy([P(1, 2), Fraction(1, 3)]))
        print(datetime.datetime.strptime('2020', '%Y').strftime('%y'), time.strptime('2', '%H')[3], Decimal('1.5'))
        print(re.compile('(a)').sub(r'\\1\\1', 'a'), json.decoder.JSONDecodeError.__name__, isinstance([], abc.Sized))
        print(operator.attrgetter('x.real')(P(1, 2)), string.Formatter().format('{0.x}', P(1, 2)), 'é'.encode('cp1252'))
        print(futures.ThreadPoolExecutor().submit(eval, '1 + 1').result(), getattr(f, 'no', 0), '\\N{DEGREE SIGN}')
    """,
    "long chain": "print(" + " + ".join(["len('a')"] * 600) + ")",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_ordinary_python_prints_what_cpython_prints(either, monkeypatch, name):
    source = textwrap.dedent(PROGRAMS[name])
    main = types.ModuleType("__main__")
    with monkeypatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as expected:
        patch.setitem(sys.modules, "__main__", main)
        exec(source, vars(main))
    assert either.printed(source) == expected.getvalue().rstrip("\n") != ""


def test_a_last_expression_is_shown_and_none_is_not(either):
    assert either.printed("1\n'a'") == "'a'"
    assert either.printed("None") == ""
    assert either.printed("# only a comment") == ""


def test_the_namespace_holds_nothing_of_the_harness(either):
    either("for i in [1]:\n    try: pass\n    except: pass")
    assert either.printed("[n for n in dir() if not n.startswith('__')]") == "['SUBMIT', 'i', 'llm_query', 'prompt']"


def test_output_before_an_error_is_kept_and_so_are_names(either):
    either("def f():\n    return 1 / 0")
    cell = either("x = 5\nprint('before')\nf()\ny = 1")
    assert (cell.status, cell.output, cell.error_line) == ("error", "before\n", 3)
    frames = [line.strip() for line in cell.error.splitlines() if "File" in line]
    assert frames == ['File "<step 2>", line 3, in <module>', 'File "<step 1>", line 2, in f']
    assert cell.error.endswith("ZeroDivisionError: division by zero")
    assert either.printed("x, 'y' in dir()") == "(5, False)"


@pytest.mark.parametrize(
    "code",
    [
        "import json\njson.loads('{')",
        "from collections import nothing",
        "llm_query({1})",
        "exec('1 / 0')",
        "eval('None.__globals__')",
        "import traceback\ntry: SUBMIT()\nexcept TypeError: traceback.print_exc()",
    ],
)
def test_errors_show_no_frame_or_path_of_the_host(either, code):
    cell = either(code)
    text = cell.output + (cell.error or "")
    assert all("<step 1" in line for line in text.splitlines() if "File " in line)
    assert "<step 1>" in text
    assert sys.base_prefix + "/" not in text
    assert "rlm_sandbox" not in text


@pytest.mark.parametrize(("code", "line"), [("print(1)\nx = (", 2), ("print(1)\nreturn", 2), ("print(1)\0", None)])
def test_a_cell_with_bad_syntax_never_runs(either, code, line):
    cell = either(code)
    assert (cell.status, cell.output, cell.error_line) == ("syntax_error", "", line)


def test_a_fence_in_a_string_runs_and_a_bare_one_is_explained(either):
    assert either.printed("print('''\n```python\nx\n```''')") == "\n```python\nx\n```"
    assert "Markdown fence" in either("print(1)\n```\n```python\nprint(2)").error


def test_exit_ends_the_cell_and_not_the_repl(either):
    assert either.printed("x = 1\nexit()\nx = 2") == ""
    assert either("quit('why')").error.endswith("SystemExit: why")
    assert "KeyboardInterrupt" in either("raise KeyboardInterrupt").error
    assert either.printed("x") == "1"


def test_input_finds_nothing_to_read(either):
    assert "EOFError" in either("input('name? ')").error


def test_every_way_of_printing_is_captured_in_order(run):
    code = "import os, sys\nprint(1)\nprint(2, file=sys.stderr)\nos.write(1, b'3\\xff\\n')\nprint('\\ud800', end='')"
    assert run.printed(code) == "1\n2\n3\\xff\n\\ud800"


@pytest.mark.parametrize("code", ["sys.stdout = io.StringIO()", "sys.stdout.close()", "sys.stdout = None"])
def test_the_next_cell_prints_whatever_became_of_stdout(run, code):
    run("import io, sys\n" + code)
    assert run.printed("print('back')") == "back"


def test_recursion_is_as_deep_as_in_cpython_and_can_be_deeper(run):
    assert run.printed("def f(n): return n and 1 + f(n - 1)\nf(990)") == "990"
    assert "RecursionError" in run("f(5000)").error
    assert run.printed("import sys\nsys.setrecursionlimit(10**6)\nf(100_000)") == "100000"


def test_own_classes_can_be_pickled_and_inspected(run):
    code = """
        import inspect, pickle
        class A:
            def f(self, x=1): return x
        print(pickle.loads(pickle.dumps(A())).f(), inspect.signature(A.f), inspect.getsource(A).splitlines()[0])
    """
    assert run.printed(code) == "1 (self, x=1) class A:"
    assert run.printed("print(inspect.getsource(A.f).strip())") == "def f(self, x=1): return x"


def test_asyncio_works(run):
    code = """
        import asyncio
        async def main():
            await asyncio.sleep(0.001)
            return await asyncio.gather(*(asyncio.to_thread(llm_query, p) for p in 'ab'))
        asyncio.run(main())
    """
    assert run.printed(code) == "['A', 'B']"


def test_a_cell_can_time_itself_with_an_alarm_that_ends_with_the_cell(run):
    code = """
        import signal
        def ring(*_): raise TimeoutError
        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            while True:
                x = 1
        except TimeoutError: print('rang')
        _ = signal.alarm(1000)
    """
    assert run.printed(code) == "rang"
    assert run.printed("signal.alarm(0)") == "0"


def test_the_solver_libraries_work_and_raise_no_alarm(run):
    code = """
        import chess, numpy, sympy
        from rdkit import Chem
        x = sympy.Symbol('x')
        print(chess.Board().legal_moves.count(), numpy.linalg.det(numpy.eye(2)), numpy.arange(3).sum())
        print(sympy.solve(sympy.sympify('x - 2')), sympy.lambdify(x, x + 1, 'math')(1), Chem.CanonSmiles('OCC'))
        try: numpy.random.default_rng().integers(0)
        except ValueError: pass
    """
    cell = run(code)
    assert (cell.output, cell.error) == ("20 1.0 3\n[2] 2 CCO\n", None)
    assert [seen["module"] for seen in cell.evidence["imports"]] == ["chess", "numpy", "sympy", "rdkit"]
    assert cell.evidence["execs"] == cell.evidence["tampering"] == []


def test_randomness_and_set_order_follow_the_seed_even_across_a_kill(console):
    draw = "print(random.random(), random.Random().random(), numpy.random.rand(), numpy.random.default_rng().random())"

    def transcript(seed, *, kill):
        run = console(seed=seed)
        first = run.printed("import os, random, numpy\nprint(set('abcdefgh'))\n" + draw)
        if kill:
            assert run(draw + "\nos._exit(1)").status == "killed"
        return first, run.printed(draw)

    plain = transcript(1, kill=False)
    assert transcript(1, kill=True) == plain
    assert not set(transcript(2, kill=False)[1].split()) & set(plain[1].split())
