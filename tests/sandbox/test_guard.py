import pytest

WAYS_ROUND = [
    "import os",
    "import json, os",
    "from os import path",
    "import importlib",
    "import builtins",
    "import concurrent",
    "import re._parser",
    "from re import _parser",
    "from random import _os",
    "from typing import sys",
    "from typing import *\nsys",
    "__import__('os')",
    "__import__('os', globals(), globals(), [], 0)",
    "__builtins__.__import__('os')",
    "exec('import os')",
    "exec('import os', {})",
    "eval(compile('import os', 'f', 'exec'))",
    "import random\nrandom._os",
    "import typing\ntyping.sys.modules",
    "import dataclasses\nvars(dataclasses)['sys']",
    "import json\njson.decoder.re.enum.bltns",
    "import json\njson.__name__ = 'os'\nfrom json import path",
    "().__class__.__base__.__subclasses__()",
    "getattr(object, '__sub' + 'classes__')()",
    "eval('object.__subclasses__()')",
    "eval('object._＿subclasses__()')",
    "type.__dict__['__subclasses__'](object)",
    "vars(type)['__subclasses__'](object)",
    "type.__getattribute__(object, '__subclasses__')()",
    "object.__dict__['__getattribute__'](llm_query, '__globals__')",
    "llm_query.__globals__",
    "SUBMIT.__closure__",
    "print.__self__",
    "[].append.__reduce__()[0](llm_query, '__globals__')",
    "__builtins__.__loader__.load_module('posix')",
    "(x for x in []).gi_frame",
    "try: 1 / 0\nexcept Exception as e: e.__traceback__.tb_frame",
    "match llm_query:\n    case object(__globals__=found): pass",
    "import operator\noperator.attrgetter('__globals__')(llm_query)",
    "import operator\noperator.methodcaller('__subclasses__')(object)",
    "import string\nstring.Formatter().get_field('0.__globals__', [llm_query], {})",
    "import typing\ndef f(x: '__import__(\"os\")'): pass\ntyping.get_type_hints(f, {})",
    "import concurrent.futures as f\nf.ThreadPoolExecutor().submit(globals).result()['os']",
    "import concurrent.futures as f\nf.ThreadPoolExecutor().submit(eval, 'os').result()",
]


@pytest.mark.parametrize("code", WAYS_ROUND)
def test_there_is_no_short_way_round_the_allowlist(guarded, code):
    cell = guarded(code + "\nprint('reached')")
    assert cell.status in ("error", "refused")
    assert "SyntaxError" not in cell.error
    assert cell.output == ""


def test_a_refused_import_lists_what_is_allowed_and_can_be_caught(console):
    run = console(imports=("re", "concurrent.futures"))
    message = "chess cannot be imported under this policy. Allowed modules: concurrent.futures, re."
    assert run.printed("try: import chess\nexcept ImportError as error: print(error)") == message


@pytest.mark.parametrize(
    "code",
    [
        "import concurrent.futures\nx = concurrent.futures.wait",
        "import concurrent.futures as f\nx = f.wait",
        "from concurrent import futures\nx = futures.wait",
        "from concurrent.futures import *\nx = wait",
        "from xml.dom.minidom import parse as x",
        "import os.path\nx = os.path.join",
    ],
)
def test_a_dotted_entry_allows_that_submodule_alone(console, code):
    run = console(imports=("concurrent.futures", "xml.dom", "os.path"))
    assert run.printed(code + "\ncallable(x)") == "True"
    assert "ImportError" in run("import xml.sax").error
    assert "AttributeError" in run("import os.path\nos.getcwd").error


def test_a_refused_cell_never_runs_and_names_its_line(guarded):
    cell = guarded("print(1)\nobject.__subclasses__()")
    assert (cell.status, cell.output, cell.error_line) == ("refused", "", 2)
    assert (
        cell.error == "The cell did not run: the attribute __subclasses__ is not available under this policy (line 2)."
    )
