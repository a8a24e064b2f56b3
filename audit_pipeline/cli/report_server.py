"""Serves a study's report on loopback, and nothing else of the study."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import uvicorn
from starlette.applications import Starlette
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from audit_pipeline.storage.study import Study

HOST = "127.0.0.1"

_HEADERS = {"cache-control": "no-store", "cross-origin-resource-policy": "same-origin"}


@contextmanager
def serving_report(study: Study) -> Iterator[str]:
    """Gives the address. It has a port of its own, so the page cannot act on the Dagster UI as one of its own."""

    def report(_: Request) -> Response:
        # A link in a stranger's study could lead to any file.
        if not study.report.is_file() or not study.report.resolve().is_relative_to(study.root):
            return PlainTextResponse("This study has no report yet.", 404, _HEADERS)
        return HTMLResponse(study.report.read_bytes(), headers=_HEADERS)

    # A site that points its own name at loopback could otherwise read the report.
    app = TrustedHostMiddleware(Starlette(routes=[Route("/", report)]), [HOST, "localhost"])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
    with socket.create_server((HOST, 0)) as listener:
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://{HOST}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()
