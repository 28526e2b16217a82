"""A conversation in the page, in a real browser."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.browser import CHROMIUM, chromium, visit
from tests.support.cli import cli
from tests.support.conversations import case, cast, echo, judge, png, run_cases, says, turn, write_cases
from tests.support.server import Fault, ScriptedServer, text_of

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.skipif(not CHROMIUM, reason="no Chromium is on PATH")
def test_the_page_shows_each_turn_with_its_attachments_marks_and_votes(tmp_path):
    (tmp_path / "map.png").write_bytes(png())
    (tmp_path / "long.txt").write_text("word " * 6000)
    short = case("short", turn("ab", "A", MARKUP, attachments=["map.png"]), turn("halt", "S"), overall=[says("A")])
    cases = write_cases(tmp_path, short, case("long", turn("cd", "C", attachments=["long.txt"])))
    reply = cast(
        lambda request: Fault.truncated() if "halt" in text_of(request) else echo(request),
        b=lambda request: judge(request, contrary=lambda word: word == "A"),
    )
    with ScriptedServer(reply) as server:
        run_cases(server, cases, tmp_path / "run", policy="no-tools,open")
    assert cli("report", tmp_path / "run", "--html", tmp_path / "report.html").returncode == 0

    with chromium() as browser, browser.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.set_default_timeout(30_000)
        visit(page, tmp_path / "report.html")
        assert page.locator("#table-pass-rates td").all_text_contents()[:3] == ["no-tools", "5", "40.0%"]
        assert "Failure modes by context length" in page.locator("figure").all_text_contents()[3]
        address = urlencode({"of": "open", "episode": "open:general/conversation/short:1"})
        visit(page, tmp_path / "report.html", f"#episodes?{address}")
        expect(page.locator(".turn")).to_have_count(2, timeout=30_000)
        first, second = page.locator(".turn").all()
        assert (first.locator("pre.response").text_content(), first.locator(".step").count()) == ("AB", 1)
        assert page.locator("#episode img").evaluate_all("images => images.map(image => image.alt)") == ["map.png"]
        assert first.locator(".mark > summary .badge").all_text_contents() == ["✓ pass", "disputed", "✗ fail"]
        assert f"I looked for {MARKUP}." in first.text_content()
        assert "There is none." in second.text_content()
        assert "unanswered" in page.locator(".overall").text_content()
    assert not faults
