"""Starts and stops real servers on loopback."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress


def wait_for(condition, what, seconds=480, every=0.3):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(every)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, **options):
    """Runs the command with a free --port, and yields its address. It must stop by itself on SIGTERM."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = subprocess.Popen([*map(str, command), "--port", str(port)], start_new_session=True, **options)
    try:
        wait_for(lambda: server.poll() is not None or is_listening(port), "the server")
        assert server.poll() is None
        yield f"http://127.0.0.1:{port}"
        server.terminate()
        server.wait(90)
        wait_for(lambda: not is_listening(port), "the server to stop", 30)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def graphql(address, query):
    body = json.dumps({"query": query}).encode()
    request = urllib.request.Request(f"{address}/graphql", body, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
        return json.load(reply)["data"]


def asset_states(address):
    """Each asset's stale status, once the code location has loaded."""
    nodes = wait_for(lambda: graphql(address, "{assetNodes {assetKey {path} staleStatus}}")["assetNodes"], "assets")
    return {node["assetKey"]["path"][0]: node["staleStatus"] for node in nodes}


def stale_assets(address):
    return {name for name, status in asset_states(address).items() if status == "STALE"}


def runs(address):
    found = graphql(address, "{runsOrError {... on Runs {results {runId status jobName tags {key value}}}}}")
    return [
        run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in found["runsOrError"]["results"]
    ]


def run_statuses(address):
    return [run["status"] for run in runs(address)]
