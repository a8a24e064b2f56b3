"""Starts PostgreSQL, a Dask scheduler and workers on loopback, to try a deployment out on one machine.

Prints the variables that choose it, and runs until Ctrl-C. The database is temporary.
"""

import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from audit_pipeline.deployment import DATABASE_VARIABLE, SCHEDULER_VARIABLE, WORKER_OPTIONS

HOST = "127.0.0.1"

_ON_LOOPBACK = ("--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0")
_SECONDS_TO_START = 300
_SECONDS_TO_STOP = 20


@dataclass
class Cluster:
    folder: Path
    """Holds each process's log."""
    environment: dict[str, str]
    stack: ExitStack
    scheduler: subprocess.Popen[bytes] = field(init=False)
    workers: dict[str, subprocess.Popen[bytes]] = field(default_factory=dict)

    def start(
        self, name: str, command: list[Any], stop: int = signal.SIGKILL, **options: Any
    ) -> subprocess.Popen[bytes]:
        with (self.folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env={**os.environ, **self.environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self.stack.callback(_stop, process, stop)
        return process

    def wait_until(self, name: str, process: subprocess.Popen[bytes], is_ready: Callable[[str], bool]) -> None:
        deadline = time.monotonic() + _SECONDS_TO_START
        while not is_ready(log := (self.folder / f"{name}.log").read_text(errors="replace")):
            if process.poll() is not None or time.monotonic() > deadline:
                raise click.ClickException(f"{name} did not start:\n{log}")
            time.sleep(0.1)

    def add_workers(self, *names: str) -> None:
        """Without a nanny, so that a worker is one process and stays dead when it is killed."""
        options = [*_ON_LOOPBACK, *WORKER_OPTIONS.split(), "--no-nanny", "--local-directory", self.folder]
        for name in names:
            command = [sys.executable, "-m", "dask", "worker", self.environment[SCHEDULER_VARIABLE], "--name", name]
            self.workers[name] = self.start(name, [*command, *options])
        for name in names:
            self.wait_until(name, self.workers[name], lambda log: "Registered to" in log)


@contextmanager
def local_cluster(workers: int = 2, environment: Mapping[str, str] | None = None) -> Iterator[Cluster]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="adaudit-cluster-")))
        cluster = Cluster(folder, dict(environment or {}), stack)
        _start_postgres(cluster)
        _start_scheduler(cluster)
        cluster.add_workers(*(f"worker-{number}" for number in range(1, workers + 1)))
        yield cluster


def postgres_programs() -> Path | None:
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


def _start_postgres(cluster: Cluster) -> None:
    if not (programs := postgres_programs()):
        raise click.ClickException("PostgreSQL's initdb was not found. On Debian: apt-get install postgresql.")
    home, password, port = cluster.folder / "postgres", secrets.token_hex(16), _free_port()
    home.mkdir(mode=0o700)
    (home / "password").write_text(password)
    owner: dict[str, Any] = {}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        cluster.folder.chmod(0o711)
        shutil.chown(home, "nobody")
        shutil.chown(home / "password", "nobody")
        owner = {"user": "nobody", "group": 65534, "extra_groups": []}
    initdb = [programs / "initdb", home / "data", "--username=adaudit", f"--pwfile={home / 'password'}"]
    initdb += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]
    process = cluster.start("initdb", initdb, **owner)
    cluster.wait_until("initdb", process, lambda _: process.wait() == 0)
    server = [programs / "postgres", "-D", home / "data", "-h", HOST, "-p", port, "-k", "", "-F"]
    process = cluster.start("postgres", server, signal.SIGINT, **owner)
    cluster.wait_until("postgres", process, lambda log: "ready to accept connections" in log)
    cluster.environment |= {DATABASE_VARIABLE: f"postgresql://adaudit@{HOST}:{port}/postgres", "PGPASSWORD": password}


def _start_scheduler(cluster: Cluster) -> None:
    port = _free_port()
    cluster.scheduler = cluster.start(
        "scheduler", [sys.executable, "-m", "dask", "scheduler", *_ON_LOOPBACK, "--port", port]
    )
    cluster.wait_until("scheduler", cluster.scheduler, lambda log: "Scheduler at" in log)
    cluster.environment[SCHEDULER_VARIABLE] = f"tcp://{HOST}:{port}"


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _stop(process: subprocess.Popen[bytes], stop: int) -> None:
    process.send_signal(stop)
    with suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_STOP)
    process.kill()
    process.wait()


@click.command(help=__doc__)
@click.option("--workers", type=click.IntRange(1), default=2, show_default=True)
def main(workers: int) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), local_cluster(workers) as cluster:
        for name, value in cluster.environment.items():
            click.echo(f"export {name}={shlex.quote(value)}")
        click.echo(f"Ready; the logs are in {cluster.folder}. Press Ctrl-C to stop.", err=True)
        signal.pause()


if __name__ == "__main__":
    main()
