"""The review page's routes."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from audit_pipeline.errors import AuditError
from audit_pipeline.review.guard import Guard
from audit_pipeline.review.session import Session


class _Answer(msgspec.Struct, forbid_unknown_fields=True):
    label: str
    subclasses: tuple[str, ...] = ()


class _Wanted(msgspec.Struct, forbid_unknown_fields=True):
    ad_id: str


class _Dismissal(msgspec.Struct, forbid_unknown_fields=True):
    finding_id: str
    note: str = ""


@contextmanager
def _faults_as_replies() -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, UnicodeDecodeError, AuditError) as error:
        raise HTTPException(400, str(error)) from None
    except OSError as error:
        raise HTTPException(500, f"The ledger could not be written: {error.strerror or error}.") from None


def review_app(session: Session, port: int, stop: Callable[[], None]) -> ASGIApp:
    """Handlers run on the event loop, so saves happen one at a time and stopping never cuts one short."""
    secret = secrets.token_urlsafe(32)

    def asset(path: str, name: str, media_type: str) -> Route:
        content = files("audit_pipeline.review").joinpath(name).read_text("utf-8").replace("{secret}", secret)
        return Route(path, lambda _: Response(content, media_type=media_type))

    def place(request: Request) -> int:
        number: int = request.path_params["place"]
        if number >= len(session.items):
            raise HTTPException(404, "There is no such item.")
        return number

    async def overview(_: Request) -> Response:
        return JSONResponse(session.overview())

    async def view(request: Request) -> Response:
        return JSONResponse(session.view(place(request)))

    async def save(request: Request) -> Response:
        with _faults_as_replies():
            answer = msgspec.json.decode(await request.body(), type=_Answer)
            session.save(place(request), answer.label, answer.subclasses)
        return JSONResponse(session.overview())

    async def search(request: Request) -> Response:
        with _faults_as_replies():
            return JSONResponse(session.search(request.query_params.get("words", "")))

    async def open_ad(request: Request) -> Response:
        with _faults_as_replies():
            return JSONResponse(session.open(msgspec.json.decode(await request.body(), type=_Wanted).ad_id))

    async def dismiss(request: Request) -> Response:
        with _faults_as_replies():
            dismissal = msgspec.json.decode(await request.body(), type=_Dismissal)
            session.dismiss(dismissal.finding_id, dismissal.note)
        return JSONResponse(session.overview())

    async def undo_dismissal(request: Request) -> Response:
        with _faults_as_replies():
            session.undo_dismissal(msgspec.json.decode(await request.body(), type=_Dismissal).finding_id)
        return JSONResponse(session.overview())

    async def finish(_: Request) -> Response:
        stop()
        return JSONResponse(session.overview())

    routes = [
        asset("/", "page.html", "text/html"),
        asset("/page.js", "page.js", "text/javascript"),
        asset("/page.css", "page.css", "text/css"),
        Route("/api/session", overview),
        Route("/api/items/{place:int}", view),
        Route("/api/items/{place:int}", save, methods=["POST"]),
        Route("/api/search", search),
        Route("/api/open", open_ad, methods=["POST"]),
        Route("/api/dismiss", dismiss, methods=["POST"]),
        Route("/api/undo-dismissal", undo_dismissal, methods=["POST"]),
        Route("/api/finish", finish, methods=["POST"]),
    ]
    return Guard(Starlette(routes=routes), port, secret)
