"""Types the manual's examples, as its reader would. Each method takes some words of an example: see tests/manual.py."""

import csv
import io
import json
import os
import re
import shlex
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
import requests
import tomlkit
from click.testing import CliRunner

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.cli.main import main
from audit_pipeline.review import server
from audit_pipeline.review.guard import SECRET_HEADER
from audit_pipeline.storage.study import Study
from tests.histories import UNCHECKED
from tests.manual import example
from tests.support import without_history


@contextmanager
def reading_in(folder):
    """Builds leave out Dagster's history and the checks, which take most of their time and have tests of their own."""
    with pytest.MonkeyPatch.context() as patch, without_history(), mock.patch.dict(STEPS, UNCHECKED):
        patch.chdir(folder)
        for name in ("ADAUDIT_STUDY", "META_ACCESS_TOKEN"):
            patch.delenv(name, raising=False)
        yield Reader(patch)


def _plain(text):
    return " ".join(text.split())


class Reader:
    def __init__(self, patch):
        self.patch = patch

    def export(self, words, given=None):
        name, value = example(words, given).removeprefix("export ").split("=", 1)
        self.patch.setenv(name, value)

    def run(self, words, *expected, given=None, more=(), exit_code=0):
        """Gives what an `adaudit` command printed, which must hold each of `expected`."""
        before, _, command = example(words, given).partition("adaudit ")
        piped = subprocess.check_output(["bash", "-c", before.removesuffix("| ")]) if before else None
        arguments = [*shlex.split(command), *map(str, more)]
        if arguments[0] in ("collect", "doctor") and "META_ACCESS_TOKEN" in os.environ:
            assert os.environ["ADAUDIT_API_URL"].startswith("http://127.0.0.1:")
        result = CliRunner().invoke(main, arguments, piped, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        for part in expected:
            assert part in _plain(result.output), result.output
        return result

    def json(self, words):
        return json.loads(self.run(words).stdout)

    def rows(self, words):
        """The result of a query, whether it stands alone or after `adaudit sql`."""
        if (text := example(words)).startswith("adaudit"):
            return json.loads(self.run(words, more=["--format", "json"]).stdout)
        return json.loads(CliRunner().invoke(main, ["sql", text, "--format", "json"], catch_exceptions=False).stdout)

    def shell(self, words, given=None):
        return subprocess.check_output(["bash", "-eo", "pipefail", "-c", example(words, given)], text=True)

    def python(self, words, **names):
        """Gives the names that it defined, with what it printed as `printed`."""
        with redirect_stdout(io.StringIO()) as printed:
            exec(example(words), names)
        return names | {"printed": printed.getvalue()}

    def configure(self, words):
        """Writes these settings over the study's sections of the same names, and gives the study."""
        study = Study.at().create()
        settings = tomlkit.parse(study.config.read_text(encoding="utf-8"))
        settings.update(tomlkit.parse(example(words)))
        study.config.write_text(settings.as_string(), encoding="utf-8")
        return study

    def sees(self, words, output):
        for line in example(words).splitlines():
            assert _plain(line) in _plain(output), output

    def review(self, words, *expected, label=lambda item: None, given=None):
        """Goes through the review page's ads, over HTTP. Gives those ads, and what the command printed."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        serve, visits = server.serve, []

        def serve_and_visit(session, port, announce):
            def visit(address):
                announce(address)
                visits.append(pool.submit(_go_through, address, label))

            serve(session, port, visit)

        with ThreadPoolExecutor(1) as pool, mock.patch.object(server, "serve", serve_and_visit):
            result = self.run(words, *expected, given=given, more=["--port", port])
        (visit,) = visits
        return visit.result(), result.output


def _go_through(address, label):
    with requests.Session() as page:
        page.trust_env = False

        def ask(path, body=None):
            reply = page.request("GET" if body is None else "POST", address + path, json=body, timeout=90)
            reply.raise_for_status()
            return reply

        secret = re.search('review-secret" content="(.+?)"', ask("/").text)[1]
        page.headers.update({"origin": address, SECRET_HEADER: secret})
        try:
            items = [ask(f"/api/items/{place}").json() for place in range(ask("/api/session").json()["total"])]
            for place, item in enumerate(items):
                if answer := label(item):
                    ask(f"/api/items/{place}", {"label": answer})
            return items
        finally:
            ask("/api/finish", {})


def read_csv(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill_in(name, label):
    rows = [row | {"correct_label": label(row)} for row in read_csv(name)]
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return rows
