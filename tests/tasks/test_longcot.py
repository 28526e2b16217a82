import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rlm_harness.errors import InputError
from rlm_harness.tasks import download, load_longcot, load_tasks
from rlm_harness.tasks.longcot import REVISION


def questions(*ids):
    rows = [{"question_id": i, "prompt": f" Q{i}\r\n", "problem": {"template": "linear"}, "answer": ["1"]} for i in ids]
    return json.dumps({"questions": rows}).encode()


FILES = {"chess/easy.json": questions("1", "2"), "math/easy.json": questions("1"), "math/hard.json": questions("1")}
ABSENT = ("logic/easy.json", "cs/easy.json", "chemistry/easy.json")


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        revision, _, name = self.path[1:].partition("/src/data/")
        body = FILES.get(name) if revision in (REVISION, "main") else None
        faults = self.server.faults.get(name)
        status, sent, length = faults.pop() if faults else (200, body, len(body)) if body else (404, b"", 0)
        self.send_response(status)
        if length is not None:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(sent)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """Every test here has it, so that none can reach GitHub or the user's cache."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.faults = [], {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("RLM_HARNESS_LONGCOT_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("RLM_HARNESS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "_PAUSES", (0, 0))
        yield server
        server.shutdown()


def lay_out(folder, files=FILES):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("inner", [".", "src/data", "data"])
def test_data_may_be_the_folder_or_a_checkout(tmp_path, mirror, inner):
    lay_out(tmp_path / inner)
    found = load_tasks("LongCoT-Mini", data=tmp_path)
    assert [task.key for task in found.tasks] == ["chess/easy/1", "chess/easy/2", "math/easy/1"]
    assert (found.name, found.missing, found.revision) == ("longcot-mini", ABSENT, None)
    assert (found.tasks[0].prompt, found.tasks[0].template) == (" Q1\r\n", "linear")
    assert mirror.requests == []


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no file such as logic/easy.json"),
        ({"cs/easy.json": questions("1")[:-9]}, "easy.json, line 1: not valid JSON"),
        ({"cs/easy.json": questions("1", "1")}, "also on line"),
        ({"cs/easy.json": b'{"questions": [{"question_id": "1", "prompt": "?"}]}'}, "problem.template"),
        ({"cs/easy.json": b"version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
    ],
)
def test_a_bad_data_folder_is_refused(tmp_path, files, message):
    lay_out(tmp_path, files)
    with pytest.raises(InputError, match=message):
        load_tasks("longcot-mini", data=tmp_path)


def test_a_download_shows_progress_and_happens_once(mirror, capsys):
    first = load_tasks("longcot-mini")
    printed = capsys.readouterr()
    assert (len(first.tasks), first.revision, first.missing) == (3, REVISION, ABSENT)
    assert printed.out == ""
    assert "chess/easy.json" in printed.err
    assert len(mirror.requests) == 5
    assert load_tasks("longcot-mini") == first
    assert len(mirror.requests) == 5
    assert capsys.readouterr().err == ""


def test_a_branch_is_cached_apart_and_said_to_be_an_earlier_download(mirror, capsys):
    load_tasks("longcot")
    assert load_tasks("longcot", revision="main").revision == "main"
    assert "/main/src/data/math/hard.json" in mirror.requests
    assert "earlier download" not in capsys.readouterr().err
    load_tasks("longcot", revision="main")
    assert "earlier download" in capsys.readouterr().err


WHOLE = FILES["math/easy.json"]
FAULTS = {
    "cut short": (200, WHOLE[:30], len(WHOLE)),
    "cut short with no length": (200, WHOLE[:30], None),
    "a login page": (200, b"<html></html>", None),
    "server error": (503, b"", 0),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_failed_download_leaves_nothing_that_passes_as_whole(tmp_path, mirror, fault):
    mirror.faults["math/easy.json"] = [fault] * 4
    with pytest.raises(InputError, match=r"Could not download LongCoT's math/easy.json .*--data"):
        load_tasks("longcot-mini")
    assert list(tmp_path.glob("cache/*/*/math/*")) == []
    found = load_tasks("longcot-mini")
    assert (len(found.tasks), found.missing) == (3, ABSENT)
    assert mirror.requests.count(f"/{REVISION}/src/data/chess/easy.json") == 1


@pytest.mark.parametrize(("revision", "message"), [("nope", "no LongCoT data at"), ("a/../b", "is not a revision")])
def test_a_bad_revision_is_refused_every_time(revision, message):
    for _ in range(2):
        with pytest.raises(InputError, match=message):
            load_tasks("longcot-mini", revision=revision)


def test_a_cache_that_cannot_be_written_names_the_remedy(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(InputError, match="set RLM_HARNESS_CACHE"):
        load_tasks("longcot-mini")


def test_a_revision_is_not_claimed_for_a_local_folder(tmp_path):
    with pytest.raises(InputError, match="only one"):
        load_tasks("longcot-mini", data=tmp_path, revision="main")


def test_the_real_data_loads_verbatim_with_its_bad_golds_marked(shared):
    data = shared / "longcot" / "data"
    found = load_longcot(data=data)
    tasks = {task.key: task for task in found.tasks}
    assert len(tasks) == 1857
    assert found.missing == ("logic/medium.json", "logic/hard.json", "math/hard.json")
    for path in data.glob("*/*.json"):
        for row in json.loads(path.read_bytes())["questions"]:
            task = tasks[f"{path.parent.name}/{path.stem}/{row['question_id']}"]
            assert (task.prompt, task.answer, task.problem) == (row["prompt"], row["answer"], row["problem"])
    marked = Counter((task.domain, task.difficulty) for task in found.tasks if task.known_bad)
    assert marked == {("math", "easy"): 21, ("chemistry", "hard"): 50, ("chess", "medium"): 2}


def test_a_mark_follows_the_content_and_not_the_id(shared, tmp_path):
    rows = json.loads((shared / "longcot/data/math/easy.json").read_bytes())["questions"]
    bad = next(row for row in rows if row["question_id"] == "7")
    changed = [bad | {"question_id": "renamed"}, bad | {"answer": ["mended"]}]
    lay_out(tmp_path, {"math/easy.json": json.dumps({"questions": changed}).encode()})
    assert [bool(task.known_bad) for task in load_longcot(["easy"], data=tmp_path).tasks] == [True, False]
