"""What the tests of tracing, bundling and verifying share."""

import json
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import duckdb
from click.testing import CliRunner

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.cli.main import main
from audit_pipeline.gate.build import locked_build
from audit_pipeline.raw import importing
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.storage.files import sha256_file, sha256_json
from audit_pipeline.storage.ledger import as_lines, head_path, read_ledger
from tests.records import JOB
from tests.support import saved

REVIEWER = "Test Reviewer"
SCREENSHOT = b"\x89PNG\r\n\x1a\n\0synthetic"
EDITED_JOB = f"{JOB} Night shifts."
COUNTS = b"ad,gender,reach\nA,female,600\nA,male,400\nB,female,400\nB,male,600\n"


def build_without_dagster(study):
    with locked_build(study, STEPS) as build:
        for name in build.out_of_date():
            build.run(name, "test-run")


def import_without_dagster(study, *paths):
    importing.admit(study, "test-import", importing.stage_files(study.create(), paths, ImportOptions()))


def add_settings(study, text):
    study.config.write_text(f"{study.config.read_text('utf-8')}\n{text}\n", "utf-8")


def verify(path, *options, exit_code=0):
    result = CliRunner().invoke(main, ["verify", str(path), *map(str, options)], catch_exceptions=False)
    assert exit_code in (None, result.exit_code), result.output
    return result.output


def unzipped(bundle, folder):
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(folder)
    (bag,) = folder.iterdir()
    return bag


def edit_database(study, statement):
    with duckdb.connect(study.database) as database:
        database.execute(statement)


def forge_ledger(study, change=lambda entry: None):
    """What someone who holds a study can do: edit it, and work out every hash again."""
    entries, previous = json.loads(json.dumps(read_ledger(study))), None
    for entry in entries:
        change(entry)
        for asset in entry.get("built", {}).values():
            asset["files"] = {path: sha256_file(study.root / path) for path in asset["files"]}
        del entry["hash"]
        entry["previous"] = previous
        previous = entry["hash"] = sha256_json(entry)
    study.ledger.write_bytes(as_lines(entries))
    head_path(study).unlink(missing_ok=True)


def openssl(folder, *arguments, data=None):
    return subprocess.run(["openssl", *map(str, arguments)], cwd=folder, input=data, capture_output=True, check=True)


def make_authority(folder):
    """Returns its certificate."""
    settings = "[tsa]\ndefault_tsa = test\n[test]\nserial = serial\nsigner_digest = sha256\n"
    saved(folder / "tsa.cnf", f"{settings}default_policy = 1.2.3\ndigests = sha256\n".encode())
    openssl(
        folder,
        *("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"),
        *("-out", "cert.pem", "-subj", "/CN=Test authority", "-addext", "extendedKeyUsage=critical,timeStamping"),
    )
    return folder / "cert.pem"


def stamp(folder, query):
    signer = ("-signer", "cert.pem", "-inkey", "key.pem", "-config", "tsa.cnf")
    return openssl(folder, "ts", "-reply", *signer, "-queryfile", saved(folder / "query.tsq", query)).stdout


@contextmanager
def authority_at(answer):
    """The loopback address of an authority that replies with `answer(query)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = answer(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200 if reply else 503)
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
