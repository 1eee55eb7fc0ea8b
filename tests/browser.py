"""Headless Chromium, with a record of all that a page asks for and all that goes wrong in it."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PROGRAM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
FLAGS = [
    "--enable-unsafe-swiftshader",  # WebGL without a GPU
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 90_000  # milliseconds


@contextlib.contextmanager
def chromium():
    if not PROGRAM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium; `make setup` gets it")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=PROGRAM, args=FLAGS)


@contextlib.contextmanager
def visiting(browser, address, home, size=(1200, 800)):
    """Fails if the page asks for anything outside `home`, throws, or shows a dialog."""
    page, wrong = browser.new_page(viewport={"width": size[0], "height": size[1]}), []
    page.set_default_timeout(PATIENCE)
    allowed = (home, home.replace("http", "ws", 1), "blob:", "data:")
    for event in ("request", "websocket"):
        page.on(event, lambda asked: asked.url.startswith(allowed) or wrong.append(asked.url))
    page.on("pageerror", lambda error: wrong.append(error))
    page.on("dialog", lambda dialog: (wrong.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda said: "Content Security" in said.text and wrong.append(said.text))
    with contextlib.closing(page):
        page.goto(address)
        yield page
    assert not wrong
