"""Starts Dagster's web server and daemon on a study."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click
import psutil

from audit_pipeline.assets.display import REPORT_URL_VARIABLE
from audit_pipeline.assets.plain_path import plain_path
from audit_pipeline.assets.runs import open_instance
from audit_pipeline.cli.report_server import HOST, serving_report
from audit_pipeline.cli.terminal import say
from audit_pipeline.errors import AuditError
from audit_pipeline.monitor.heartbeat import forget_heartbeat
from audit_pipeline.monitor.webhook import webhook_url
from audit_pipeline.raw.api.access import environment_access
from audit_pipeline.raw.api.settings import collect_settings
from audit_pipeline.raw.inbox import inbox_folder
from audit_pipeline.storage.study import Study

_WORKSPACE = "load_from: [{python_module: {module_name: audit_pipeline.assets.definitions, location_name: adaudit}}]\n"
_SECONDS_TO_STOP = 30


def serve(study: Study, port: int) -> None:
    """Returns on Ctrl-C or SIGTERM, once Dagster's processes have stopped."""
    webhook_url()  # A mistyped one would otherwise fail only in the sensor, unseen.
    open_instance(study.create()).dispose()
    if _is_listening(port):
        raise AuditError(f"Port {port} is in use. Choose another with --port.")
    inbox_folder(study).mkdir(exist_ok=True)
    _warn_if_pulls_would_fail(study)
    log = study.dagster_home / "ui.log"
    say(f"Starting the Dagster UI for {study.root}. Its log is {log}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # An empty working folder, since Dagster loads modules and a .env file from it.
    empty = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with empty as folder, log.open("wb") as output, serving_report(study) as report_url:
        (Path(folder) / "workspace.yaml").write_text(_WORKSPACE, encoding="utf-8")
        home = plain_path(study.dagster_home, as_pattern=True)
        server = subprocess.Popen(
            [sys.executable, "-m", "dagster", "dev", "--host", HOST, "--port", str(port)],
            cwd=folder,
            env={
                **os.environ,
                "DAGSTER_HOME": str(home),
                "ADAUDIT_STUDY": str(study.root),
                REPORT_URL_VARIABLE: report_url,
            },
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        try:
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.2)
            if server.poll() is None:
                click.echo(f"http://{HOST}:{port}")
                say(f"To add files, put them in {inbox_folder(study)}, or launch the job add_files.")
                say(f"The report, once built, is at {report_url}")
                say("Ready. Press Ctrl-C to stop.")
            while server.poll() is None:  # On Windows, Ctrl-C does not end a wait().
                time.sleep(0.2)
        except KeyboardInterrupt:
            _stop(server)
            forget_heartbeat(study)
        else:
            raise AuditError(f"The Dagster UI stopped. {log} says why.")


def _warn_if_pulls_would_fail(study: Study) -> None:
    try:
        settings = collect_settings(study)
        if settings.queries and settings.stand_in is None:
            environment_access()
    except AuditError as error:
        say(f"Nothing will be pulled: {error}")


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _stop(server: subprocess.Popen[bytes]) -> None:
    """Dagster would leave its runs going, so each process is asked to stop. A run then records how far it came."""
    try:
        processes = [root := psutil.Process(server.pid), *root.children(recursive=True)]
    except psutil.NoSuchProcess:  # Ctrl-C reaches it too, and it may have been quicker.
        return
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                stop(process)
        with suppress(KeyboardInterrupt):
            processes = psutil.wait_procs(processes, _SECONDS_TO_STOP)[1]
