"""From a request to a handler's arguments, and from its result to JSON."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, get_origin, get_type_hints
from urllib.parse import unquote_plus

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from foldin.errors import InputError, shown
from foldin.server import limits
from foldin.server.failures import EXPECTED, plain_error, respond


class LeanRoute(APIRoute):
    """For async handlers that take a `query` model, a `body`, or nothing.

    FastAPI still writes the OpenAPI document from their types. But each argument is checked in
    one call to Pydantic, as FastAPI's walk over the parameters costs more than a recommendation.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint, status = self.endpoint, self.status_code or 200
        read_query = read_body = None
        if query := get_type_hints(endpoint).get("query"):
            read_query = _query_reader(query)
        if body := get_type_hints(endpoint, include_extras=True).get("body"):
            read_body = _body_reader(body)

        async def handle(request: Request) -> Response:
            if read_query:
                if request.scope["method"] != "GET":
                    await _refuse_body(request)
                result = await endpoint(read_query(request.scope["query_string"]))
            elif read_body:
                result = await endpoint(await read_body(request))
            else:
                result = await endpoint()
            if isinstance(result, Response):
                return result
            return Response(to_json(result, inf_nan_mode="null"), status, None, "application/json")

        return handle


class RouterBypass:
    """Middleware that finds a lean route in a dict, as none has a parameter in its path.

    FastAPI is left with unknown routes. benchmarks/service.py measures what its layers would cost.
    """

    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._handlers = {
            (method, route.path): route.get_route_handler()
            for route in app.routes
            if isinstance(route, LeanRoute)
            for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handle = self._handlers.get((scope.get("method", ""), scope.get("path", "")))
        if handle is None:
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            response = await handle(request)
        except EXPECTED as error:
            response = await respond(request, error)
        except Exception as error:
            await (await respond(request, error))(scope, receive, send)
            raise  # for Uvicorn to log
        await response(scope, receive, send)


def _query_reader(model: type[BaseModel]) -> Callable[[bytes], BaseModel]:
    validate = TypeAdapter(model).validator.validate_python
    lists = {name for name, f in model.model_fields.items() if get_origin(f.annotation) is list}

    def read(query: bytes) -> BaseModel:
        given: dict[str, Any] = {}
        try:
            for pair in filter(None, query.decode().split("&")):
                name, _, value = pair.partition("=")
                if "%" in pair or "+" in pair:  # strictly, as a lossy decoding would merge ids
                    name, value = (unquote_plus(part, errors="strict") for part in (name, value))
                if name in lists:
                    given.setdefault(name, []).append(value)
                elif name in given:
                    raise InputError(f"The parameter {shown(name)} is given twice.")
                else:
                    given[name] = value
            checked: BaseModel = validate(given)
        except UnicodeDecodeError:
            raise InputError("The query is not UTF-8 text.") from None
        except ValidationError as error:
            raise plain_error(error, "parameter") from None
        return checked

    return read


def _body_reader(annotation: Any) -> Callable[[Request], Awaitable[Any]]:
    validate = TypeAdapter(annotation).validator.validate_json

    async def read(request: Request) -> Any:
        if request.scope["query_string"]:
            raise InputError("This route takes everything in its JSON body, and no query.")
        try:
            return validate(await _json_bytes(request))
        except ValidationError as error:
            raise plain_error(error, "field") from None

    return read


async def _refuse_body(request: Request) -> None:
    """Ignoring an item that was named in the body would widen a deletion to the whole user."""
    async for chunk in request.stream():
        if chunk:
            raise InputError("This route takes its ids in the query, and no body.")


async def _json_bytes(request: Request) -> bytes:
    headers = dict(request.scope["headers"])
    _check_size(int(headers.get(b"content-length", 0)))
    # A browser sends this type to another site only if that site agrees first.
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise HTTPException(415, "Send a JSON body, with 'Content-Type: application/json'.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    return bytes(body)


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise HTTPException(
            413, f"The body is over the limit of {limits.BODY_BYTES >> 20} MiB: send it in parts."
        )
