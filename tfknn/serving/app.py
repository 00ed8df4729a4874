"""The ASGI application: routes a request, and turns every failure into a JSON error."""

import asyncio
import logging

import tensorflow as tf
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.routing import BaseRoute, Router
from starlette.types import Message, Receive, Scope, Send

from tfknn.errors import InputError
from tfknn.serving import limits

_LARGE_RESPONSE_BYTES = 2**16

_logger = logging.getLogger(__name__)


class App:
    """Starlette's router without its middleware, whose errors are not JSON."""

    def __init__(self, routes: list[BaseRoute]) -> None:
        self._router = Router(routes)
        self._usage = limits.Usage()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def send_and_drain(message: Message) -> None:
            nonlocal started
            started = True
            if len(message.get("body", b"")) > _LARGE_RESPONSE_BYTES and "more_body" not in message:
                # Only the next message waits for the client to read this one.
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await send(message)

        scope["app"] = self  # With this key the router raises for an unknown path.
        scope["reservation"] = reservation = limits.Reservation(self._usage)
        try:
            await self._router(scope, receive, send_and_drain)
        except (Exception, asyncio.CancelledError) as error:
            failure = _as_http_error(error, scope)
            if not started:
                body = {"error": failure.detail}
                await JSONResponse(body, failure.status_code, failure.headers)(scope, receive, send)
        finally:
            reservation.release()


def _as_http_error(error: BaseException, scope: Scope) -> HTTPException:
    """The status that TensorFlow Serving gives for such a failure, and a message."""
    match error:
        case HTTPException(status_code=405) | HTTPException(status_code=404, detail="Not Found"):
            status = 400 if scope["path"].startswith("/v1/") else error.status_code
            return HTTPException(status, f"Malformed request: {scope['method']} {scope['path']}")
        case HTTPException():
            return error
        case InputError() | ClientDisconnect():
            # A message may quote the client's text, which need not be valid Unicode.
            return HTTPException(400, str(error).encode(errors="replace").decode())
        case MemoryError() | tf.errors.ResourceExhaustedError():
            return HTTPException(429, "the server ran out of memory; send fewer rows")
        case asyncio.CancelledError():  # uvicorn cancels what is left when it shuts down.
            return HTTPException(503, "the server stopped before it had the answer; try again")
    _logger.error("Failed to answer %s %r", scope["method"], scope["path"], exc_info=error)
    return HTTPException(500, "the server failed on this request; its log has the cause")
