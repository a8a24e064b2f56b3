"""Serves the review page on loopback."""

import errno
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from audit_pipeline.errors import AuditError
from audit_pipeline.review.app import review_app
from audit_pipeline.review.session import Session

HOST = "127.0.0.1"


def serve(session: Session, port: int, announce: Callable[[str], None]) -> None:
    """Announces the page's address, and returns on Ctrl-C, SIGTERM or the page's finish key."""

    def stop() -> None:
        server.should_exit = True

    server = uvicorn.Server(
        uvicorn.Config(
            review_app(session, port, stop),
            log_config=None,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
    )
    # Once it has shut down, uvicorn raises the signal again, and SIGTERM would end the process before the rebuild.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), _listen(port) as listener:
            announce(f"http://{HOST}:{port}")
            server.run([listener])
    finally:
        signal.signal(signal.SIGTERM, before)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "cannot be opened"
        raise AuditError(f"Port {port} {cause}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply would wait 40 ms.
    return listener
