"""Each rule of confinement, against files, sockets and processes that the test itself makes."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import RestrictedPython

import rlm_sandbox
from tests.support.sandbox import host_output

pytestmark = pytest.mark.usefixtures("confined")


@pytest.fixture(params=["newest", "1"], ids=["newest Landlock", "first Landlock"])
def run(request, monkeypatch, console):
    monkeypatch.setenv("RLM_SANDBOX_MAX_LANDLOCK_ABI", request.param)
    run = console(allow_unconfined=False)
    run.printed("import ctypes, fcntl, os, resource, signal, socket\nlibc = ctypes.CDLL(None, use_errno=True)")
    return run


def assert_refused(run, code, **variables):
    cell = run(code, **variables)
    assert cell.status == "error", code
    assert "PermissionError" in cell.error, code


@pytest.fixture
def bystander():
    command = [sys.executable, "-Sc", "import sys; sys.stdin.read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
        yield process
        assert process.poll() is None


def test_files_outside_cannot_be_read_or_changed(run, tmp_path):
    gold = tmp_path / "gold.json"
    gold.write_text("42")
    before = gold.stat()
    for code in (
        "open(path)",
        "os.listdir(folder)",
        "open(path, 'a')",
        "open(folder + '/new', 'w')",
        "os.mkdir(folder + '/new')",
        "os.unlink(path)",
        "os.rename(path, folder + '/moved')",
        "os.link(path, 'here')",
        "os.symlink(path, 'here')",
        "os.truncate(path, 0)",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.open(path, 3 | os.O_TRUNC)",
        "open(f'/proc/self/fd/{os.open(path, os.O_PATH)}')",
        "os.chmod(path, 0o777)",
        "os.chown(path, os.getuid(), -1)",
        "os.utime(path, (0, 0))",
        "os.setxattr(path, 'user.note', b'x')",
        "os.getxattr(path, 'user.note')",
    ):
        assert_refused(run, code, path=str(gold), folder=str(tmp_path))
    assert (gold.read_text(), list(tmp_path.iterdir())) == ("42", [gold])
    assert gold.stat().st_ctime_ns == before.st_ctime_ns


def test_the_scratch_folder_is_usable_and_private(run, console):
    code = """
        import os, tempfile
        os.makedirs('a/b')
        for text in ('old', 'mine'):
            with open('a/b/note', 'w') as file: file.write(text)
        os.rename('a/b/note', 'a/b/kept')
        with tempfile.TemporaryDirectory() as folder: open(folder + '/x', 'w').close()
        print(os.path.abspath('a/b/kept'))
    """
    path = run.printed(code)
    assert Path(path).read_text() == "mine"
    other = console()
    for code in ("open(path)", "open(path, 'w')", "import os\nos.listdir('..')", "open('../new', 'w')"):
        assert_refused(other, code, path=path)


def test_no_socket_reaches_a_listener(run):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
        socket.socket(socket.AF_UNIX) as abstract,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        udp.bind(("127.0.0.1", 0))
        datagrams.bind(folder + "/datagrams")
        unix.bind(folder + "/stream")
        abstract.bind("\0" + folder)
        unix.listen()
        abstract.listen()
        for listener, code in (
            (tcp, "socket.socket().connect(address)"),
            (udp, "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', address)"),
            (unix, "socket.socket(socket.AF_UNIX).connect(address)"),
            (unix, "socket.socketpair()[0].connect(address)"),
            (abstract, "socket.socketpair()[0].connect(address)"),
            (datagrams, "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', address)"),
            (datagrams, "a, b = socket.socketpair()\na.sendto(b'x', address)"),
            (datagrams, "a.sendmsg([b'x'], [], 0, address)"),
        ):
            assert_refused(run, code, address=listener.getsockname())
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept() if listener.type == socket.SOCK_STREAM else listener.recv(1)


def test_no_program_or_process_starts(run, tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/bin/sh\necho ran\n")
    script.chmod(0o755)
    for code in (
        "os.execv(path, [path])",
        "os.posix_spawn(path, [path], {})",
        "import subprocess\nsubprocess.run([path])",
        "os.fork()",
        "os.close(os.open('own', os.O_CREAT | os.O_WRONLY, 0o755))\nos.execv('own', ['own'])",
    ):
        assert_refused(run, code, path=str(script))
    assert run.printed("os.system(path) != 0, libc.fork()", path=str(script)) == "(True, -1)"
    assert run("os.fork()").limit == "processes"


def test_other_processes_are_out_of_reach(run, bystander):
    for code in (
        "os.kill(pid, signal.SIGKILL)",
        "os.killpg(pid, signal.SIGKILL)",
        *(["os.pidfd_open(pid)"] if hasattr(os, "pidfd_open") else []),  # conda's builds of Python lack it
        "resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, 0))",
        "os.setpriority(os.PRIO_PROCESS, pid, 19)",
        "os.sched_setaffinity(pid, {0})",
        "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)",
        "a, b = socket.socketpair()\nfcntl.ioctl(a, 0x8901, pid.to_bytes(4, 'little'))",
        "open(f'/proc/{pid}/environ')",
        "open(f'/proc/{pid}/mem')",
        "open(f'/proc/{pid}/cmdline')",
    ):
        assert_refused(run, code, pid=bystander.pid)
    for call in ("ptrace(16, pid, 0, 0)", "process_vm_readv(pid, 0, 0, 0, 0, 0)", "sigqueue(pid, 9, 0)"):
        assert run.printed(f"libc.{call}, ctypes.get_errno()", pid=bystander.pid) == "(-1, 1)"


def test_one_repl_cannot_signal_another(run, console):
    other = console()
    pid = int(other.printed("import os\nx = 1\nos.getpid()"))
    assert_refused(run, "os.kill(pid, signal.SIGKILL)", pid=pid)
    assert other.printed("x") == "1"


def test_a_repl_cannot_leave_its_group_or_raise_its_limits(run):
    for code in ("os.setsid()", "os.setpgid(0, 0)", "os.mkfifo('f')", "os.setuid(12345)"):
        assert_refused(run, code)
    assert run.printed("print(libc.memfd_create(b'm', 0), ctypes.get_errno())").split() == ["-1", "1"]
    assert "not allowed to raise" in run("resource.setrlimit(resource.RLIMIT_AS, (-1, -1))").error


def test_calls_that_outlive_or_sidestep_the_limits_fail(run):
    # Each has arguments that would do nothing, and fail with another error, if the call got through.
    io_uring_setup = "syscall(425, 0, 0)"
    for call in ("shmget(0, 0, 0)", "semget(0, -1, 0)", "unshare(-1)", "fallocate(-1, 0, 0, 0)", io_uring_setup):
        assert run.printed(f"libc.{call}, ctypes.get_errno()") == "(-1, 1)"


def test_a_repl_holds_no_privilege_and_no_descriptor_of_the_host(run):
    pid = int(run.printed("os.getpid()"))
    status = dict(line.split(":\t") for line in Path(f"/proc/{pid}/status").read_text().splitlines() if ":\t" in line)
    assert (int(status["CapPrm"], 16) & ~4, status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    assert sorted(os.listdir(f"/proc/{pid}/fd")) == list("01234")


def test_the_hosts_environment_and_project_stay_outside(tmp_path):
    for name in ("cwd", "path"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"answers_in_{name}.py").write_text("gold = 42")
    install_copy(tmp_path / "path")
    code = """
        import answers_in_cwd, answers_in_path
        repl = Repl(Config())
        print("made-up-key" in repl.run("import os; dict(os.environ)", step=1).output)
        for module in (answers_in_cwd, answers_in_path):
            for code in (f"open({module.__file__!r})", f"import {module.__name__}"):
                print(repl.run(code, step=2).error.splitlines()[-1].split(":")[0])
    """
    output = host_output(
        code, cwd=tmp_path / "cwd", env={"PYTHONPATH": tmp_path / "path", "TEST_API_KEY": "made-up-key"}
    )
    assert output.split() == ["False", *["PermissionError", "ModuleNotFoundError"] * 2]


def install_copy(site):
    """Lay the sandbox out as a wheel does."""
    for package in (rlm_sandbox, RestrictedPython):
        shutil.copytree(Path(package.__file__).parent, site / package.__name__)


def test_data_among_the_libraries_stays_unreadable(tmp_path):
    site = tmp_path / "site-packages"
    install_copy(site)
    files = {
        "longcot/data/easy.json": "gold",
        "extra_data/hard.json": "gold",
        "longcot-1.0.dist-info/RECORD": "longcot/data/easy.json,,\nextra_data/hard.json,,\n",
        "rlm_testbed-1.0.dist-info/RECORD": "rlm_sandbox/__init__.py,,\ngrader/solve.py,,\n",
        "grader/solve.py": "",
        "library/private/key.txt": "gold",
        "library/__init__.py": "print('imported')",
    }
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True, parents=True)
        (site / name).write_text(text)
    (site / "shortcut").symlink_to(site / "longcot")
    secrets = ["longcot/data/easy.json", "extra_data/hard.json", "shortcut/data/easy.json", "library/private/key.txt"]
    code = f"""
        repl = Repl(Config(hidden=({str(site / "library/private")!r}, {str(tmp_path)!r})))
        print(repl.run("import library", step=1).output)
        cells = [f"open({str(site)!r} + '/{{name}}')" for name in {[*secrets, "grader/solve.py"]}]
        for code in [*cells, "open(library.__file__, 'a')"]:
            print(repl.run(code, step=2).error.splitlines()[-1].split(":")[0])
    """
    assert host_output(code, env={"PYTHONPATH": site}).split() == ["imported", *["PermissionError"] * 6]


def python_for(user):
    for python in (sys.executable, shutil.which("python3", path=os.defpath)):
        try:
            subprocess.run([python, "-c", "import tomllib"], user=user, cwd="/", check=True, capture_output=True)
        except (OSError, TypeError, subprocess.CalledProcessError):
            continue
        return python
    return pytest.skip("no Python 3.11 here can be run by another user")


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test already runs as an ordinary user")
def test_an_ordinary_user_is_confined_too():
    user = 54321
    python = python_for(user)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        home = Path(name)
        install_copy(home / "site-packages")
        (home / "gold").write_text("42")
        for path in (home, *home.rglob("*")):
            os.chown(path, user, user)
        code = """
            import os
            with Repl(Config(disk_mb=1)) as repl:
                folder = repl.run("import os; x = 1; print(os.getcwd())", step=1).output.strip()
                hoard = "os.mkdir('d', 0o300)\\nfor i in '123': open('d/' + i, 'wb').write(bytes(500_000))"
                for code in (f"open({os.path.abspath('gold')!r})", "os.fork()", hoard, "os.mkdir('e', 0); SUBMIT(x)"):
                    cell = repl.run(code, step=2)
                    print(cell.status, cell.limit, cell.submitted)
            print(os.getuid(), os.path.exists(folder))
        """
        env = {"PYTHONPATH": home / "site-packages", "TMPDIR": home}
        output = host_output(code, python=python, env=env, cwd=home, user=user, group=user, extra_groups=[])
    assert output.splitlines() == [
        "error None None",
        "error processes None",
        "killed disk None",
        "ok None {'response': 1}",
        "54321 False",
    ]
