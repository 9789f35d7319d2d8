"""The page's HTTP interface. Everything lies under a secret token, and no request names a file."""

import inspect
import io
import secrets
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Body, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import preview
from labelwarp.images.overlay import with_evidence
from labelwarp.labelling.learner import Learner
from labelwarp.labelling.state import LabellingState, NotReadyError
from labelwarp.model_file.saving import report_path
from labelwarp.steps.normality import evidence_map

_HOSTS = ("127.0.0.1", "localhost")
# The longest side of each size. No JPEG can be larger than "full".
_SIDES = {"full": 65_500, "evidence": 1024, "large": 1024, "medium": 512, "small": 256}
# Python would ask Windows' registry, which may call a script plain text.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_STATIC = {file.name: file for file in Path(__file__).with_name("static").iterdir() if file.suffix in _TYPES}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_app(state: LabellingState, learner: Learner, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(_guarded, token=token)

    @app.exception_handler(LabelwarpError)
    @app.exception_handler(NotReadyError)
    @app.exception_handler(OSError)
    def refuse(request: Request, error: Exception) -> Response:
        """The page drops a request that gets 409, and sends one that gets 503 again."""
        return JSONResponse({"error": str(error)}, 409 if isinstance(error, LabelwarpError) else 503)

    app.include_router(_routes(state, learner), prefix=f"/{token}")
    return app


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    """Refuse strangers, and add our headers. FastAPI's own middleware would cost more than a thumbnail."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                (headers := MutableHeaders(scope=message)).update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        if scope["type"] == "lifespan" or _is_own(scope, token):
            await app(scope, receive, with_headers)
        else:
            refusal = PlainTextResponse("Open the address that labelwarp label printed.", 403)
            await refusal(scope, receive, with_headers)

    return guard


def _is_own(scope: Scope, token: str) -> bool:
    """A page elsewhere can send requests here, and through DNS can even pass for this origin."""
    headers, given = Headers(scope=scope), scope["path"].removeprefix("/").partition("/")[0]
    host, origin = headers.get("host", ""), headers.get("origin")
    is_local = host.partition(":")[0] in _HOSTS and origin in (None, f"http://{host}")
    return is_local and secrets.compare_digest(given.encode(errors="replace"), token.encode())


def _routes(state: LabellingState, learner: Learner) -> APIRouter:
    routes = APIRouter()
    for read in (state.state, state.choices, state.doubts, state.progress):
        routes.get(f"/{read.__name__}", response_model=None)(read)
    for name in ("answer", "revert", "reopen", "cards", "grid", "listing", "tiles", "export"):
        routes.post(f"/{name}")(_with_json(getattr(state, name)))
    routes.post("/class")(_with_json(state.add_class))
    routes.post("/replace")(_with_json(state.replace_class))

    @routes.get("/download/predictions")
    def predictions() -> Response:
        return Response(state.predictions(), media_type="text/csv")

    @routes.get("/download/{kind}")
    def download(kind: Literal["model", "report"]) -> Response:
        file = state.written_model() if kind == "model" else report_path(state.written_model())
        return FileResponse(file, filename=file.name)

    @routes.get("/")
    @routes.get("/{name}")
    def page(name: str = "index.html") -> Response:
        if (file := _STATIC.get(name)) is None:
            raise HTTPException(404)
        return FileResponse(file, media_type=_TYPES[file.suffix])

    @routes.get("/photo/{size}/{photo}")
    def photo(size: str, photo: str) -> Response:
        """Encoded anew: browsers show neither TIFF nor HEIC, and a file may be no image."""
        view = learner.view
        if not view or (row := view.row_of(photo)) is None or size not in _SIDES or not view.is_in_place(row):
            raise HTTPException(404)
        content = io.BytesIO()
        picture = preview(view.dataset.images[row], view.dataset.preprocessing(_SIDES[size]))
        if size == "evidence":
            details = learner.progress and learner.progress.details
            if (found := evidence_map(replace(view.adviser.embedded, details=details), row)) is None:
                raise HTTPException(404)
            picture = with_evidence(picture, found)
        picture.save(content, "JPEG", quality=90)
        kept = {} if size == "evidence" else {"Cache-Control": "private, max-age=3600"}
        return Response(content.getvalue(), headers=kept, media_type="image/jpeg")

    return routes


def _with_json(method: Callable[..., object]) -> Callable[..., Response]:
    """Make an endpoint whose JSON body has the method's parameters, which FastAPI checks by their types."""

    def endpoint(**given: object) -> Response:
        return JSONResponse(method(**given))  # FastAPI's encoder is far slower

    parameters = inspect.signature(method).parameters.values()
    fields = [each.replace(annotation=Annotated[each.annotation, Body(embed=True)]) for each in parameters]
    endpoint.__signature__ = inspect.Signature(fields)  # type: ignore[attr-defined]
    return endpoint
