"""The routes of TensorFlow Serving's REST API, and its error responses."""

import asyncio
from typing import Any

import tensorflow as tf
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tfknn.errors import InputError
from tfknn.serving import limits, protocol
from tfknn.serving.merging import Runner
from tfknn.serving.saved_model import Version
from tfknn.serving.store import Store


class Api:
    """Status, metadata and predict, for the current version of a model or a numbered one."""

    def __init__(self, store: Store, runner: Runner) -> None:
        self._store = store
        self._runner = runner

    def routes(self) -> list[Route]:
        """The routes, with the busiest first."""
        bases = ["/v1/models/{name}", "/v1/models/{name}/versions/{version}"]
        return [
            *(Route(base + ":predict", self._predict, methods=["POST"]) for base in bases),
            *(Route(base + "/metadata", self._metadata) for base in bases),
            *(Route(base, self._status) for base in bases),
        ]

    async def _predict(self, request: Request) -> Response:
        body = await limits.read_body(request)
        version = await self._version(request)
        call = protocol.read_request(body, version.signatures)
        limits.claim_output(request, version.output_values(call.signature, call.inputs))
        outputs = await self._runner.run(call.signature, call.inputs)
        return Response(protocol.write_response(outputs, call.rows), media_type="application/json")

    async def _metadata(self, request: Request) -> Response:
        return JSONResponse(protocol.metadata(self._store.name, await self._version(request)))

    async def _status(self, request: Request) -> Response:
        if request.url.path.endswith(":predict"):
            raise HTTPException(405)
        version = await self._version(request)
        versions = [version] if "version" in request.path_params else self._store.loaded()
        return JSONResponse(protocol.status(versions))

    async def _version(self, request: Request) -> Version:
        name, wanted = request.path_params["name"], request.path_params.get("version")
        if name != self._store.name:
            raise HTTPException(
                404, f"Servable not found for request: {name}; this server has {self._store.name}"
            )
        if wanted is None:
            return self._store.current
        if not (wanted.isdecimal() and len(wanted) < 20):
            raise InputError(f"the version must be a whole number; got {wanted}")
        loaded = {version.number: version for version in self._store.loaded()}
        version = loaded.get(int(wanted)) or await asyncio.to_thread(self._store.load, int(wanted))
        if version is None:
            raise HTTPException(404, f"Servable not found for request: Specific({name}, {wanted})")
        return version


async def error_response(request: Request, error: Exception) -> Response:
    """An exception as TensorFlow Serving's status code and error body."""
    match error:
        case HTTPException(status_code=405) | HTTPException(status_code=404, detail="Not Found"):
            return _error(
                400 if request.url.path.startswith("/v1/") else error.status_code,
                f"Malformed request: {request.method} {request.url.path}",
            )
        case HTTPException():
            return _error(error.status_code, error.detail, error.headers)
        case InputError() | ClientDisconnect():
            return _error(400, str(error))
        case MemoryError() | tf.errors.ResourceExhaustedError():
            return _error(429, "the server ran out of memory; send fewer rows")
    return _error(500, "the server failed on this request; its log has the cause")


# Starlette logs an exception that only the last entry catches.
ERROR_HANDLERS: dict[Any, Any] = dict.fromkeys(
    [
        HTTPException,
        InputError,
        ClientDisconnect,
        MemoryError,
        tf.errors.ResourceExhaustedError,
        Exception,
    ],
    error_response,
)


def _error(status: int, message: str, headers: Any = None) -> Response:
    return JSONResponse({"error": message}, status, headers)
