import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def browser():
    names = (os.environ.get("ADAUDIT_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, (shutil.which(name) for name in names if name)), None)
    if executable is None:
        (pytest.fail if os.environ.get("ADAUDIT_SKIP_NOTHING") else pytest.skip)(
            "Chromium is not on PATH or in ADAUDIT_CHROMIUM"
        )
    with sync_playwright() as playwright:
        # Nothing but loopback resolves, so no page can reach another host.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=executable, args=[rules])


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1500, "height": 950}) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()
