"""All that relies on uvicorn's undocumented classes and methods.

tests/serving/uvicorn_internals_test.py fails if a release of uvicorn changes them.
"""

import asyncio
import signal
import socket
from collections.abc import Callable
from types import FrameType
from typing import Any

import httptools
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tfknn.serving import limits


class HttpServer(uvicorn.Server):
    """Calls `on_ready` once it listens, and returns to its caller after a signal."""

    def __init__(self, config: uvicorn.Config, on_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._on_ready = on_ready

    def stop(self) -> None:
        """Begins a graceful shutdown. Any thread may call it."""
        self.should_exit = True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn's own handler would raise the signal again after draining, and kill the caller.
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.stop()


class Connection(HttpToolsProtocol):
    """Declines protocol upgrades, and drops a client whose headers never end or who never reads."""

    _timer: asyncio.TimerHandle | None = None
    _head_bytes: int | None = None  # None except while a request's head arrives.

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.parser = _Parser(self)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:  # Its type differs between uvicorn releases.
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > limits.MAX_HEAD_BYTES:
                self.send_400_response("The request's headers are too long.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if self.parser.should_upgrade():  # `_Parser` will read this head again.
            return
        if not self.flow.write_paused:  # A client that sends on but never reads is still dropped.
            self._stop_timer()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._start_timer()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_timer()

    def head_without_upgrade(self) -> bytes:
        """The head that has just been parsed, less its Upgrade header."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        headers = (b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, b"".join(headers))

    def _start_timer(self) -> None:
        self._stop_timer()
        unsent = self.transport.get_write_buffer_size()
        self._timer = self.loop.call_later(limits.time_allowed(unsent), self.transport.abort)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()


class _Parser(httptools.HttpRequestParser):
    """Reads a request that offers an upgrade as plain HTTP/1.1.

    httptools skips the body of such a request. Java's HttpClient and `curl --http2` send one.
    """

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._connection = connection
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's own does.

    def feed_data(self, data: Any) -> None:
        connection = self._connection
        while True:
            try:
                return httptools.HttpRequestParser.feed_data(connection.parser, data)
            except httptools.HttpParserUpgrade as upgrade:
                if connection.parser.get_method() == b"CONNECT":
                    raise httptools.HttpParserError("this server is not a proxy") from None
                data = connection.head_without_upgrade() + data[upgrade.args[0] :]
                connection.parser = _Parser(connection)
