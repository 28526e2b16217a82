import pytest

from rlm_sandbox import probe
from tests.support.sandbox import RESTRICTED, Console


@pytest.fixture
def confined():
    if not probe().confined:
        pytest.skip(probe().reason)


@pytest.fixture
def console():
    """Makes consoles, and closes them afterwards."""
    made = []

    def make(**settings):
        made.append(Console(**{"allow_unconfined": True} | settings))
        return made[-1]

    yield make
    for each in made:
        each.repl.close()


@pytest.fixture
def run(console):
    return console()


@pytest.fixture
def guarded(console):
    return console(imports=RESTRICTED)


@pytest.fixture(params=[None, RESTRICTED], ids=["open", "restricted"])
def either(request, console):
    return console(imports=request.param)
