"""Every failure becomes {"detail": "one plain message"}, with the status that fits it."""

import logging
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from pydantic import ValidationError
from pydantic_core import ErrorDetails, to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from foldin.errors import InputError, ModelFileError, UnknownIdError, shown

EXPECTED = (HTTPException, InputError, ModelFileError, ClientDisconnect)

_log = logging.getLogger("foldin.server")


def failure(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json({"detail": message}), status, headers, "application/json")


def handle_failures(app: FastAPI) -> None:
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, respond)


async def respond(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException(status_code=404):
            return failure(404, "There is no such route. /docs lists them.")
        case HTTPException(status_code=405):
            message = f"This route does not take {request.method}. /docs lists what it takes."
            return failure(405, message, error.headers)
        case HTTPException():
            return failure(error.status_code, error.detail, error.headers)
        case UnknownIdError():
            return failure(404, str(error))
        case InputError():
            return failure(422, str(error))
        case ClientDisconnect():
            return failure(400, "The request ended before its body did.")
        case ModelFileError():
            _log.error("%s", error)
            return failure(503, str(error), {"retry-after": "5"})
    return failure(500, "The service failed on this request. Its log has the cause.")


def plain_error(error: ValidationError, what: str) -> InputError:
    """The first problem with a "field" or a "parameter", as a sentence."""
    problem = error.errors(include_url=False)[0]
    location = problem["loc"]
    row = f"Row {location[0] + 1}: " if location and isinstance(location[0], int) else ""
    name = next((part for part in location if isinstance(part, str)), None)
    return InputError(row + _sentence(problem, f"The {what} {shown(name)}" if name else "The body"))


def _sentence(problem: ErrorDetails, subject: str) -> str:
    match problem["type"]:
        case "value_error":
            return str(problem["ctx"]["error"])
        case "json_invalid":
            return f"The body is not valid JSON: {problem['ctx']['error']}."
        case "missing":
            return f"{subject} is missing."
        case "extra_forbidden":
            return f"{subject} is not one that this route takes."
        case "model_type" | "dict_type":
            return f"{subject} must be a JSON object, not {shown(problem['input'])}."
    complaint = problem["msg"].removeprefix("Input ").partition(", unable")[0]
    joint = " " if complaint.startswith("should") else ": "
    return f"{subject}{joint}{complaint}; it is {shown(problem['input'])}."
