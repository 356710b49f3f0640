"""The page at / and the API reference at /docs: fixed files, which hold nothing of the model."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Response

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_PAGES = {"index.html": "/", "docs.html": "/docs"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "same-origin",
}


def add_routes(router: APIRouter) -> list[str]:
    """Returns their paths."""
    paths = []
    for file in files("foldin.server").joinpath("static").iterdir():
        if media_type := _TYPES.get(PurePath(file.name).suffix):
            paths.append(_PAGES.get(file.name, f"/static/{file.name}"))
            _add_file(router, paths[-1], file.read_bytes(), media_type)
    return paths


def _add_file(router: APIRouter, path: str, content: bytes, media_type: str) -> None:
    @router.get(path, include_in_schema=False)
    async def send() -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)
