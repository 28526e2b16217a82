import json

import pytest

from rlm_harness.cli.commands import doctor
from tests.support.cli import cli


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(doctor, "_CELLS", {"test cell": doctor._CELLS["test cell"]})


@pytest.mark.usefixtures("confined")
def test_doctor_tries_every_layer_and_library_and_names_keys_without_their_values(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    monkeypatch.setenv("GROQ_API_KEY", " ")
    done = cli("doctor", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["ok"], found["confined"]) == (0, True, True)
    assert {"landlock", "seccomp", "rlimits"} <= {check["name"] for check in found["checks"] if check["ok"]}
    assert {"chess", "rdkit", "sympy", "numpy"} <= {cell["name"] for cell in found["cells"] if cell["ok"]}
    assert (found["keys"]["OPENAI_API_KEY"], found["keys"]["GROQ_API_KEY"]) == (True, False)
    assert "made-up-key" not in done.stdout + done.stderr


@pytest.mark.usefixtures("quick")
def test_doctor_says_why_a_machine_cannot_confine_and_what_to_do(monkeypatch):
    monkeypatch.setenv("RLM_SANDBOX_WITHOUT", "linux")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    done = cli("doctor")
    assert done.returncode == 1
    assert "cannot confine the REPL: RLM_SANDBOX_WITHOUT" in done.stdout
    assert "--allow-unconfined" in done.stdout
    assert "API keys set: OPENAI_API_KEY" in done.stdout
    assert "made-up-key" not in done.stdout


@pytest.mark.usefixtures("confined", "quick")
def test_doctor_names_a_library_that_fails_inside(monkeypatch):
    monkeypatch.setitem(doctor._CELLS, "absent", (None, "import no_such_library", 1))
    done = cli("doctor")
    assert done.returncode == 1
    assert "No module named 'no_such_library'" in done.stdout
    assert "these fail in it: absent" in done.stdout
