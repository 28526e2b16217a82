import gc
import os
import signal
import threading
from pathlib import Path

import pytest

from rlm_sandbox import Config, Repl, SandboxError, Unconfined, probe
from tests.support.sandbox import Console, eventually, host, host_output, living

WHERE = "import os\nprint(os.getpid(), os.getcwd())"

BUSY_HOST = """
    import os, sys, threading
    from rlm_sandbox.launcher import fork_server
    idle, busy = Repl(Config()), Repl(Config())
    for repl in (idle, busy):
        print(repl.run("import os; print(os.getpid(), os.getcwd())", step=1).output, end="")
    busy.run("os._exit(1)", step=2)
    def ready():
        print(fork_server().pid, flush=True)
    busy.run(sys.stdin.readline() + "\\nready()\\nwhile True: pass", step=3, tools={"ready": ready})
"""


@pytest.mark.usefixtures("confined")
@pytest.mark.parametrize("victims", ["host", "host, whose cell let go of its lifeline", "host and fork server"])
def test_no_sandbox_outlives_a_killed_host(victims, tmp_path):
    with host(BUSY_HOST, stdin=-1, env={"TMPDIR": tmp_path}) as process:
        try:
            print("os.close(4)" if "lifeline" in victims else "", file=process.stdin, flush=True)
            sessions = [int(process.stdout.readline().split()[0]) for _ in range(3)]
            assert [len(living(session)) for session in sessions] == [1, 2, 1]
            if "server" in victims:
                os.kill(sessions[-1], signal.SIGKILL)
        finally:
            process.kill()
    eventually(lambda: not any(map(living, sessions)))
    assert "server" in victims or not list(tmp_path.iterdir())


def test_a_host_that_exits_without_closing_leaves_nothing(tmp_path):
    code = 'repl = Repl(Config(allow_unconfined=True))\nprint(repl.run(\'open("f", "w").write("x")\', step=1).output)'
    assert host_output(code, env={"TMPDIR": tmp_path}) == "1"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", ["closed", "dropped"])
def test_a_repl_takes_its_processes_and_folder_with_it(how):
    run = Console(allow_unconfined=True)
    pid, folder = run.printed(WHERE).split()
    run("os.makedirs('a/b')")
    if how == "closed":
        run.repl.close()
    else:
        del run
        gc.collect()
    assert not Path(folder).exists()
    eventually(lambda: not living(int(pid)))


@pytest.mark.usefixtures("confined")
def test_an_idle_repl_is_one_process_and_costs_no_descriptor_per_cell(run):
    pid = int(run.printed(WHERE).split()[0])
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(20):
        run("llm_query('a')")
    assert len(os.listdir("/proc/self/fd")) <= before + 2
    eventually(lambda: living(pid) == [pid])


def test_a_repl_outlives_the_thread_that_started_it(run):
    thread = threading.Thread(target=run, args=["x = 1"])
    thread.start()
    thread.join()
    assert run.printed("x") == "1"


@pytest.mark.parametrize("code", ["began()\nwhile True: pass", "began(True)"])
def test_closing_from_another_thread_aborts_the_cell(run, code):
    released = threading.Event()

    def began(hang=False):
        threading.Thread(target=run.repl.close).start()
        if hang:
            released.wait()

    run("x = 1")
    with pytest.raises(SandboxError, match="closed"):
        run(code, tools={"began": began})
    released.set()
    with pytest.raises(SandboxError, match="closed"):
        run("1")


def test_a_repl_that_is_killed_between_cells_is_a_sandbox_error(run):
    os.kill(int(run.printed(WHERE).split()[0]), signal.SIGKILL)
    with pytest.raises(SandboxError, match="variables are lost"):
        run("1")


def test_a_dead_fork_server_is_replaced(tmp_path):
    code = """
        import os, time
        from rlm_sandbox.launcher import fork_server
        config = Config(allow_unconfined=True)
        old = Repl(config)
        old.run("x = 1", step=1)
        with Repl(config): pass
        server = fork_server()
        os.kill(server.pid, 9)
        while server.alive(): time.sleep(0.01)
        print(old.run("x", step=2).output + Repl(config).run("2", step=1).output)
    """
    assert host_output(code, env={"TMPDIR": tmp_path}) == "1\n2"
    assert not list(tmp_path.iterdir())


def test_a_spare_process_takes_the_seed_of_the_repl_that_gets_it(console):
    draws = []
    for seed in (1, 2, 1):
        run = console(seed=seed)
        draws.append(run.printed("import random\nrandom.random()"))
        run.repl.close()
    assert draws[0] == draws[2] != draws[1]


@pytest.mark.parametrize("layer", ["linux", "landlock", "seccomp"])
def test_without_a_layer_it_refuses_unless_allowed_and_then_still_recovers(monkeypatch, console, layer):
    monkeypatch.setenv("RLM_SANDBOX_WITHOUT", layer)
    assert not probe().confined
    assert layer in [check.name for check in probe().checks if not check.ok]
    with pytest.raises(Unconfined, match="RLM_SANDBOX_WITHOUT"):
        Repl(Config()).start()
    run = console(allow_unconfined=True, cell_timeout=2)
    assert run.printed("import os\nx = llm_query('a')\nx") == "'A'"
    assert run("x = 0\nos._exit(1)").status == "killed"
    assert "PermissionError" in run("os.fork()").error
    if layer == "linux":
        assert run("x = 0\nwhile True: pass").limit == "cell_timeout"
    assert run.printed("x") == "'A'"
