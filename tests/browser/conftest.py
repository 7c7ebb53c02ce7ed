"""Chromium, with the pages that the `sample_reports` example wrote served on loopback."""

import os
import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

from sandbox.layout import TOOLS


@pytest.fixture(scope="session")
def site() -> Iterator[str]:
    handler = partial(SimpleHTTPRequestHandler, directory=os.environ["SAMPLE_REPORTS"])
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        program = (TOOLS / "browser/chromium").readlink()
        with playwright.chromium.launch(
            executable_path=program, args=["--disable-quic"]
        ) as started:
            yield started


@pytest.fixture
def page(browser: Browser, site: str) -> Iterator[Page]:
    with browser.new_context(base_url=site) as context:
        page = context.new_page()
        errors: list[str] = []
        page.on("pageerror", lambda error: errors.append(error.message))
        yield page
        assert errors == []
