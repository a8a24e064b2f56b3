"""Follows docs/tutorial.md in a temporary folder, and takes its pictures. Needs Chromium on the PATH, and Pillow."""

import io
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

DOCS = Path(__file__).parents[1] / "docs"
WIDTH = 1100


def command(name: str) -> list[str]:
    """The tutorial's first command of this name."""
    line = re.findall(f"(?m)^adaudit ({name} .*)", (DOCS / "tutorial.md").read_text(encoding="utf-8"))[0]
    return [sys.executable, "-m", "audit_pipeline", *shlex.split(line)]


def take(page: Page, name: str, down_to: str) -> None:
    """From the top of the page to the end of these elements. A palette keeps the file small."""
    bottom = max(page.locator(down_to).evaluate_all("all => all.map(one => one.getBoundingClientRect().bottom)"))
    picture = page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom + 12})
    small = Image.open(io.BytesIO(picture)).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    small.save(DOCS / "images" / f"tutorial-{name}.png", optimize=True)


def review(page: Page, folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with subprocess.Popen(
        [*command("review"), "--port", port], cwd=folder, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            page.goto(server.stdout.readline().strip())
            for number, key in enumerate("eeo", 1):
                expect(page.locator("#place")).to_have_text(f"{number} of 3", timeout=60_000)
                if key == "o":
                    take(page, "review", "#keys")
                page.keyboard.press(key)
            expect(page.locator("#end")).to_be_visible(timeout=60_000)
            page.keyboard.press("q")
            print(server.communicate()[0])
        finally:
            server.kill()


def follow(page: Page, folder: Path) -> None:
    shutil.copy(DOCS / "examples" / "example-ads.json", folder)
    report = (folder / "tutorial" / "report" / "index.html").as_uri()
    subprocess.run(command("run"), cwd=folder, check=True)
    page.goto(report)
    take(page, "leads", "#first-leads, .answer aside")
    review(page, folder)
    page.goto(report)
    take(page, "finding", "#headlines, .answer aside")
    subprocess.run(command("dossier"), cwd=folder, check=True)
    page.goto((folder / "haulage.html").as_uri())
    take(page, "dossier", ".exhibits")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
        follow(browser.new_page(viewport={"width": WIDTH, "height": 640}), Path(temporary))
