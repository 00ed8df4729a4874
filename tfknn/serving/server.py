"""Runs the HTTP server, from binding the port to draining the last request."""

import os
import signal
import socket
import threading
from collections.abc import Callable
from types import FrameType

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware

from tfknn.errors import InputError
from tfknn.serving import api, limits
from tfknn.serving.merging import Runner
from tfknn.serving.page import Page
from tfknn.serving.store import Store

_DRAIN_SECONDS = 25
_KEEP_ALIVE_SECONDS = 15


def serve(
    model_dir: str | os.PathLike[str],
    host: str = "127.0.0.1",
    port: int = 8501,
    show_examples: bool = False,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serves the exports in `model_dir` until SIGTERM or SIGINT, and finishes open requests.

    Args:
        model_dir: the base folder of the numbered versions. Its name is the model's.
        host: the address to listen on.
        port: the port to listen on; 0 picks a free one.
        show_examples: whether the page may show training rows that are not public data.
        on_ready: called with the base URL once requests are answered.
    """
    Server(model_dir, host, port, show_examples, on_ready).run_until_stopped()


class Server(uvicorn.Server):
    """A bound port and a loaded model. Setting `should_exit` stops it, as a signal does."""

    def __init__(
        self,
        model_dir: str | os.PathLike[str],
        host: str,
        port: int,
        show_examples: bool,
        on_ready: Callable[[str], None] | None,
    ) -> None:
        self.store = Store(model_dir)
        self._listener = _listen(host, port)
        self._runner = Runner()
        self._on_ready = on_ready
        address = f"[{host}]" if ":" in host else host
        self.url = f"http://{address}:{self._listener.getsockname()[1]}"
        page = Page(self.store, self._runner, show_examples)
        app = Starlette(
            routes=[*api.Api(self.store, self._runner).routes(), *page.routes()],
            middleware=[Middleware(limits.Budget)],
            exception_handlers=api.ERROR_HANDLERS,
        )
        config = uvicorn.Config(
            app,
            http=limits.Connection,
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        super().__init__(config)

    def run_until_stopped(self) -> None:
        """Answers requests and follows new versions."""
        stop = threading.Event()
        watcher = threading.Thread(target=self.store.watch, args=[stop], name="tfknn-versions")
        watcher.start()
        try:
            self.run([self._listener])
        finally:
            stop.set()
            watcher.join()
            self._runner.close()
            self._listener.close()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self._on_ready:
            self._on_ready(self.url)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn's own handler would raise the signal again after draining, and kill the caller.
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.should_exit = True


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"the port must be from 0 to 65535; got {port}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}; choose another port or host"
        ) from None
    # Connections inherit this. Without it, each response waits 40 ms between its head and body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
