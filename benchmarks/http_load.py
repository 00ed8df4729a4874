"""Loads `serve` over loopback, beside the same server library round scikit-learn-intelex."""

import asyncio
import contextlib
import dataclasses
import itertools
import multiprocessing
import pathlib
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import orjson

import tfknn
from benchmarks.inputs import Inputs
from benchmarks.table import goal, row

_HOST = "127.0.0.1"
_BASE = "/v1/models/bench"
_LOADS = [(1, 1), (16, 1), (1, 100), (16, 100)]  # Clients, and rows in each request.
_SECONDS_EACH = 10
_MAX_SWAP_SECONDS = 120

Ready = Callable[[str], None]


def serve_tfknn(folder: pathlib.Path, on_ready: Ready) -> None:
    from tfknn.serving import serve

    serve(folder / "bench", _HOST, port=0, on_ready=on_ready)


def serve_peer(folder: pathlib.Path, on_ready: Ready) -> None:
    """The plainest fast wrapper. It answers with labels alone, which is less than tfknn gives."""
    import uvicorn
    from sklearnex.neighbors import KNeighborsClassifier
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import Response
    from starlette.routing import Route

    train = np.load(folder / "train.npz")
    model = KNeighborsClassifier(5, metric="manhattan", algorithm="brute")
    model.fit(train["examples"].astype(np.float32), train["labels"])

    async def predict(request: Request) -> Response:
        queries = np.array(orjson.loads(await request.body())["instances"], np.float32)
        # On the event loop, which measured faster for it than a thread, with 16 clients too.
        labels = model.predict(queries)
        return Response(orjson.dumps({"predictions": [{"label": x} for x in labels.tolist()]}))

    app = Starlette(routes=[Route(_BASE + ":predict", predict, methods=["POST"])])
    listener = socket.create_server((_HOST, 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    on_ready(f"http://{_HOST}:{listener.getsockname()[1]}")
    config = uvicorn.Config(app, http="httptools", loop="asyncio", log_level="warning")
    uvicorn.Server(config).run([listener])


@contextlib.contextmanager
def server(target: Callable[[pathlib.Path, Ready], None], folder: pathlib.Path) -> Iterator[int]:
    """Runs a server in a process of its own, and gives its port."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=target, args=(folder, sender.send))
    process.start()
    sender.close()  # So that a server that dies ends the wait below.
    try:
        yield int(receiver.recv().rpartition(":")[2])
    finally:
        process.terminate()
        process.join()


@dataclasses.dataclass
class Result:
    latencies: list[float] = dataclasses.field(default_factory=list)
    failures: int = 0
    seconds: float = 0

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def __str__(self) -> str:
        p50, p99 = np.percentile(self.latencies, [50, 99]) * 1000
        return f"{self.rate:.1f}/s, p50 {p50:.1f} ms, p99 {p99:.1f} ms"


def encode(queries: np.ndarray, batch: int) -> list[bytes]:
    """Whole requests, made beforehand so that the client takes little of the processor."""
    head = f"POST {_BASE}:predict HTTP/1.1\r\nHost: {_HOST}\r\nContent-Length: %d\r\n\r\n".encode()
    batches = (queries[start : start + batch] for start in range(0, len(queries), batch))
    bodies = (orjson.dumps({"instances": rows.tolist()}) for rows in batches)
    return [head % len(body) + body for body in bodies]


@contextlib.asynccontextmanager
async def connect(port: int) -> Any:
    """Gives a function from a request to (whether it succeeded, the response's body)."""
    reader, writer = await asyncio.open_connection(_HOST, port)

    async def ask(request: bytes) -> tuple[bool, bytes]:
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        length = int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
        return head.startswith(b"HTTP/1.1 200"), await reader.readexactly(length)

    with contextlib.closing(writer):
        yield ask


async def load(port: int, requests: list[bytes], clients: int, work: Any) -> Result:
    """Each client sends its next request as its last is answered, until `work` is done."""
    result, supply, running = Result(), itertools.cycle(requests), asyncio.ensure_future(work)

    async def client() -> None:
        async with connect(port) as ask:
            while not running.done():
                sent = time.perf_counter()
                succeeded, _ = await ask(next(supply))
                result.latencies.append(time.perf_counter() - sent)
                result.failures += not succeeded

    start = time.perf_counter()
    await asyncio.gather(running, *(client() for _ in range(clients)))
    result.seconds = time.perf_counter() - start
    return result


async def measure(port: int, queries: np.ndarray) -> list[Result]:
    results = []
    for clients, batch in _LOADS:
        requests = encode(queries, batch)
        await load(port, requests[::-1], 1, asyncio.sleep(1))
        results.append(await load(port, requests, clients, asyncio.sleep(_SECONDS_EACH)))
    return results


async def count_errors(port: int, queries: np.ndarray, labels: np.ndarray) -> int:
    async with connect(port) as ask:
        answers = [orjson.loads((await ask(request))[1]) for request in encode(queries, 100)]
    predicted = [each["label"] for answer in answers for each in answer["predictions"]]
    return int((labels != predicted).sum())


async def swap_version(port: int, model_dir: pathlib.Path) -> None:
    """Publishes version 2, and returns a second after the server has begun to use it."""
    await asyncio.to_thread(shutil.copytree, model_dir / "1", model_dir / "copy")
    (model_dir / "copy").rename(model_dir / "2")
    request = f"GET {_BASE}/metadata HTTP/1.1\r\nHost: {_HOST}\r\n\r\n".encode()
    async with asyncio.timeout(_MAX_SWAP_SECONDS), connect(port) as ask:
        while orjson.loads((await ask(request))[1])["model_spec"]["version"] != "2":
            await asyncio.sleep(0.2)
    await asyncio.sleep(1)


def rows(given: Inputs) -> Iterator[str]:
    _, examples, queries, labels, truth = given.fashion
    np.savez(given.scratch / "train.npz", examples=examples, labels=labels)
    tfknn.Classifier(examples, labels).export(given.scratch / "bench")
    with server(serve_tfknn, given.scratch) as port:
        ours = asyncio.run(measure(port, queries))
        errors = asyncio.run(count_errors(port, queries, truth))
        swapping = swap_version(port, given.scratch / "bench")
        swap = asyncio.run(load(port, encode(queries, 1), 16, swapping))
    with server(serve_peer, given.scratch) as port:
        peers = asyncio.run(measure(port, queries))

    assert not any(result.failures for result in ours + peers)
    for (clients, batch), our, peer in zip(_LOADS, ours, peers, strict=True):
        ratio = our.rate / peer.rate
        case = f"HTTP, {clients} at a time, batches of {batch}"
        yield row(case, str(our), f"{peer} intelex", f"{ratio:.2f}x", goal("2x", ratio >= 2))
    yield row("HTTP, errors in 10,000", f"{errors:,}", target=goal("1,377", errors == 1377))
    failed = f"{swap.failures} of {len(swap.latencies):,}"
    yield row("HTTP, failures in a version swap", failed, target=goal("0", not swap.failures))
