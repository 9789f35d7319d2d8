"""The page's HTTP interface. Everything lies under a secret token, and no request names a file."""

import io
import secrets
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import preview
from labelwarp.labelling.desk import Desk
from labelwarp.labelling.learner import Learner
from labelwarp.labelling.view import Json

Text = Annotated[str, Body(embed=True)]
Ids = Annotated[list[str], Body(embed=True)]

_HOSTS = ("127.0.0.1", "localhost")
_SIDES = {"large": 1024, "small": 256}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_app(desk: Desk, learner: Learner, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        # A page elsewhere can send requests here, and through DNS can even pass for this origin.
        host = request.headers.get("host", "")
        is_own = host.partition(":")[0] in _HOSTS and request.headers.get("origin") in (
            None,
            f"http://{host}",
        )
        given = request.scope["path"].removeprefix("/").partition("/")[0]
        if not (is_own and secrets.compare_digest(given.encode(errors="replace"), token.encode())):
            return PlainTextResponse("Open the address that labelwarp label printed.", 403, _HEADERS)
        response = await proceed(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.exception_handler(LabelwarpError)
    @app.exception_handler(OSError)
    def refuse(request: Request, error: Exception) -> Response:
        return JSONResponse({"error": str(error)}, 409)

    app.include_router(_routes(desk, learner), prefix=f"/{token}")
    app.mount(f"/{token}", StaticFiles(directory=Path(str(files(__package__) / "static")), html=True))
    return app


def _routes(desk: Desk, learner: Learner) -> APIRouter:
    routes = APIRouter()
    for read in (desk.state, desk.choices, desk.doubts, desk.progress):
        routes.get(f"/{read.__name__}", response_model=None)(read)
    routes.post("/reopen")(desk.reopen_skipped)
    routes.post("/export")(learner.start_export)

    @routes.post("/cards", response_model=None)
    def cards(tab: Text, held: Ids) -> list[Json]:
        return desk.cards(tab, held)

    @routes.post("/grid", response_model=None)
    def grid(label: Text) -> Json:
        return desk.grid(label)

    @routes.post("/class", response_model=None)
    def add_class(name: Text, group: Text) -> Json:
        return desk.add_class(name, group)

    @routes.post("/answer")
    def answer(photos: Ids, label: Text, seen: Text) -> list[int]:
        return desk.answer(photos, label, seen)

    @routes.post("/undo")
    def undo(numbers: Annotated[list[int], Body(embed=True)]) -> int:
        return desk.undo(numbers)

    @routes.get("/photo/{size}/{photo}")
    def photo(size: str, photo: str) -> Response:
        """Encoded anew: browsers show neither TIFF nor HEIC, and a file may be no image."""
        if (view := learner.view) is None or photo not in view.rows or size not in _SIDES:
            raise HTTPException(404)
        content = io.BytesIO()
        picture = preview(view.dataset.images[view.rows[photo]], view.dataset.white, _SIDES[size])
        picture.save(content, "JPEG", quality=90)
        return Response(
            content.getvalue(), headers={"Cache-Control": "private, max-age=3600"}, media_type="image/jpeg"
        )

    return routes
