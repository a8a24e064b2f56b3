"""A webhook on loopback, which keeps what it accepts."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

SECRET = "hooks/T0-very-secret-path"


@dataclass
class Webhook:
    url: str = ""
    script: list = field(default_factory=list)
    """For each of the next posts, an HTTP status; or None, to accept it and give no answer."""
    posts: list = field(default_factory=list)
    tries: int = 0

    @property
    def alerts(self):
        return [alert for post in self.posts for alert in post["alerts"]]


@contextmanager
def serving_webhook(*script):
    hook = Webhook(script=list(script))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, hook.tries = hook.script.pop(0) if hook.script else 200, hook.tries + 1
            if status in (200, 302, 303, 502, 504, None):
                hook.posts.append(body)
            if status:
                self.send_response(status, f"About {self.path}")
                self.send_header("Location", "/elsewhere")
                self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        hook.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hook
        finally:
            server.shutdown()
