"""Headless Chromium, for the tests and the benchmark of the HTML report."""

import shutil
from contextlib import contextmanager

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_FLAGS = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[f"--disable-{flag}" for flag in _FLAGS])
        yield browser
        browser.close()


def visit(page, file, address=""):
    page.goto(file.resolve().as_uri() + address)
    page.wait_for_selector("html[data-ready]", state="attached")
