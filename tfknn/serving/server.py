"""Runs the HTTP server, from binding the port to answering the last request."""

import os
import socket
import threading
from collections.abc import Callable

import uvicorn

from tfknn.errors import InputError
from tfknn.serving.api import Api
from tfknn.serving.app import App
from tfknn.serving.batching import Scheduler
from tfknn.serving.page import Page
from tfknn.serving.repository import Repository
from tfknn.serving.uvicorn_internals import Connection, HttpServer
from tfknn.serving.workers import Workers

# Together they stay under the 10 seconds that Docker allows between SIGTERM and SIGKILL.
DRAIN_SECONDS = 5
_JOIN_SECONDS = 2
_KEEP_ALIVE_SECONDS = 15


def serve(
    model_dir: str | os.PathLike[str],
    host: str = "127.0.0.1",
    port: int = 8501,
    show_examples: bool = False,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serves the SavedModels in `model_dir` over TensorFlow Serving's REST protocol.

    It returns after SIGTERM or Ctrl-C. Open requests then have 5 seconds to finish, and the rest
    get status 503.

    Args:
        model_dir: the folder that holds the numbered versions. Its name is the model's.
        host: the address to listen on.
        port: the port to listen on; 0 picks a free one.
        show_examples: whether the page may show training rows that are not public data.
        on_ready: called with the base URL once requests are answered.

    Raises:
        InputError: if no version loads, or the address cannot be used.
    """
    Server(model_dir, host, port, show_examples, on_ready).run()


class Server:
    """A bound port and a loaded model. See `serve` for the arguments."""

    def __init__(
        self,
        model_dir: str | os.PathLike[str],
        host: str,
        port: int,
        show_examples: bool,
        on_ready: Callable[[str], None] | None,
    ) -> None:
        self._listener = _listen(host, port)  # First, since a model can take long to load.
        try:
            self.repository = Repository(model_dir)
        except BaseException:
            self._listener.close()
            raise
        address = f"[{host}]" if ":" in host else host
        self.url = f"http://{address}:{self._listener.getsockname()[1]}"
        self._workers = Workers()
        scheduler = Scheduler(self._workers)
        api = Api(self.repository, scheduler, self._workers)
        page = Page(self.repository, scheduler, self._workers, show_examples)
        config = uvicorn.Config(
            App([*api.routes(), *page.routes()]),
            http=Connection,
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        self.http = HttpServer(config, lambda: on_ready(self.url) if on_ready else None)

    def run(self) -> None:
        """Answers requests and follows new versions, until a signal or `stop`."""
        stopped = threading.Event()
        self._workers.pool("watcher").submit(self.repository.watch, stopped)
        try:
            self.http.run([self._listener])
        finally:
            stopped.set()
            self._workers.close(_JOIN_SECONDS)
            self._listener.close()

    def stop(self) -> None:
        """Has `run` return, as SIGTERM does. Any thread may call it."""
        self.http.stop()


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"`port` must be from 0 to 65535; got {port}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}; choose another `port` or `host`"
        ) from None
    # Connections inherit this. Without it, each response waits 40 ms between its head and body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
