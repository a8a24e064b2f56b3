"""Serves a stand-in over HTTP on loopback."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from audit_pipeline.standin.service import StandIn

HOST = "127.0.0.1"


@contextmanager
def serving(stand_in: StandIn) -> Iterator[StandIn]:
    """Listens on a free port, which `url` then names."""
    one_at_a_time = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # A client may be killed at any moment.
                super().handle()

        def do_GET(self) -> None:
            address = urlsplit(self.path)
            if not re.fullmatch(r"(/v\d+\.\d+)?/ads_archive", address.path):
                self.send_error(404)
                return
            parameters = dict(parse_qsl(address.query))
            token = parameters.pop("access_token", self.headers.get("Authorization", "").removeprefix("Bearer "))
            with one_at_a_time:
                answer = stand_in.answer(parameters, token)
            self.close_connection = answer.breakage is not None
            if answer.breakage == "dropped_connection":
                return
            self.send_response(answer.status)
            for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body[: len(answer.body) // 2] if answer.breakage == "cut_short" else answer.body)

        def log_message(self, *_: Any) -> None:
            """An address may hold a token."""

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        stand_in.url = f"http://{HOST}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield stand_in
        finally:
            server.shutdown()
