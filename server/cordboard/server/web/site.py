"""Everything that is served over HTTP, put together."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import sqlalchemy as sa
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CollectorRegistry, generate_latest
from starlette.types import ASGIApp

from cordboard.engine.errors import CordboardError
from cordboard.server.media.pool import Overloaded
from cordboard.server.records.database import cause
from cordboard.server.web.guard import COOKIE, Guard, session_cookie
from cordboard.server.web.record_routes import gives

STATIC = Path(__file__).with_name("static")
VERSION = version("cordboard")


def build_site(
    api: list[APIRouter], is_ready: Callable[[], bool], registry: CollectorRegistry, token: str | None
) -> ASGIApp:
    # FastAPI's pages of documentation would load scripts from other sites.
    app = FastAPI(
        title="Cordboard",
        version=VERSION,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.mount("/static", StaticFiles(directory=STATIC))
    for routes in api:  # `Guard` checks the token; this only tells OpenAPI of it.
        app.include_router(routes, prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])
    for kind in (RequestValidationError, CordboardError, Overloaded, sa.exc.SQLAlchemyError):
        app.add_exception_handler(kind, _explain)

    @app.get("/", include_in_schema=False)
    async def console() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.head("/ready", include_in_schema=False)
    @app.get("/ready", responses={503: {"description": "Starting, full or shutting down."}})
    async def ready(response: Response) -> dict[str, bool]:
        """200 when a call would be served at full speed. It needs no token."""
        response.status_code = 200 if is_ready() else 503
        return {"ready": response.status_code == 200}

    @app.get("/metrics", **gives("text/plain"))
    async def metrics() -> Response:
        return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")

    @app.post("/api/session", status_code=204, include_in_schema=False)
    async def sign_in(request: Request, response: Response) -> None:
        """Trade the token for a cookie, since audio elements, links and event streams can set no header."""
        if token:
            secure = request.headers.get("origin", "").startswith("https:")
            response.set_cookie(
                COOKIE, session_cookie(token), secure=secure, httponly=True, samesite="strict"
            )

    @app.delete("/api/session", status_code=204, include_in_schema=False)
    async def sign_out(response: Response) -> None:
        response.delete_cookie(COOKIE)

    return Guard(app, token)


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        causes = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        return JSONResponse({"detail": "; ".join(causes)}, 422)
    if isinstance(error, CordboardError):
        return JSONResponse({"detail": str(error)}, 422)
    detail = (
        str(error) if isinstance(error, Overloaded) else f"the call records are out of reach: {cause(error)}"
    )
    return JSONResponse({"detail": detail}, 503, {"retry-after": "5"})
