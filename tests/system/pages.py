"""What must hold for every page that adaudit writes, checked in the browser."""

import json
import re

import pytest
from axe_playwright_python.sync_playwright import Axe

from audit_pipeline.assets.graph import STEPS
from tests.support import query

VIEWS = {"desktop": (1280, "screen"), "phone": (360, "screen"), "print": (680, "print")}
"""Each view's width and medium. An A4 page holds 680 pixels within its margins."""


def visit(page, path, view="desktop"):
    """Open the file, and return a list that collects every error and every request for anything else."""
    faults = []
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append("a dialog opened"), dialog.dismiss()))
    width, medium = VIEWS[view]
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=medium)
    page.goto(path.as_uri())
    return faults


def go(page, fragment):
    page.evaluate("fragment => { location.hash = fragment }", fragment)
    settle(page)


def settle(page):
    page.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(() => setTimeout(done))))")


def unfold(page):
    go(page, "#everything")
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


def spilling(page):
    """Text that runs out of its panel or cell, where a neighbour or the paper's edge would cut it."""
    spills = "all => all.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 80))"
    return page.eval_on_selector_all("figure, td, th", spills)


def serious_violations(page):
    violations = Axe().run(page).response["violations"]
    return [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]


def checked_figures(page, study, query=query):
    """Read each figure as a reader would, compare it with the database, and return the tables that were printed."""
    printed = page.eval_on_selector_all(
        "[data-figure]", "spans => spans.map(s => [s.dataset.figure, s.dataset.key, s.dataset.style, s.textContent])"
    )
    cells = {}
    for cell in {figure[0] for figure in printed}:
        table, column = cell.split(".")
        for *key, value in query(study, f'SELECT {", ".join(STEPS[table].table.key)}, "{column}" FROM {table}'):
            cells[cell, json.dumps(key, default=str)] = value
    for cell, key, style, text in printed:
        held = cells[cell, json.dumps(json.loads(key))]
        if text == "–":
            assert held is None, (cell, key)
            continue
        digits = re.sub("[<>%,]", "", text).replace("−", "-")
        value = held * (100 if style in ("percent", "points") else 1)
        if style == "rough":
            assert int(digits) == round(held, min(0, 2 - len(str(int(held))))), (cell, key)
        elif text[0] in "<>":
            assert value < float(digits) if text[0] == "<" else value > float(digits), (cell, key)
        else:
            assert value == pytest.approx(float(digits), abs=0.5001 / 10 ** len(digits.partition(".")[2])), (cell, key)
    return {cell.split(".")[0] for cell, *_ in printed}
