"""Loads `serve` over loopback, beside the same server library round scikit-learn-intelex."""

import asyncio
import contextlib
import dataclasses
import itertools
import pathlib
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

import tfknn
from benchmarks.inputs import Inputs
from benchmarks.table import goal, row

_HOST = "127.0.0.1"
_BASE = "/v1/models/bench"
_LOADS = [(1, 1), (16, 1), (1, 100), (16, 100)]  # Clients, and rows in each request.
_TARGET = 3
# The servers take turns at each load, as a machine's speed drifts.
_TURNS = 2
_TURN_SECONDS = 2.5
_MAX_SWAP_SECONDS = 120


def serve_peer(train_file: str) -> None:
    """The plainest fast wrapper. It answers with labels alone, which is less than tfknn gives."""
    import uvicorn
    from sklearnex.neighbors import KNeighborsClassifier
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import Response
    from starlette.routing import Route

    train = np.load(train_file)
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
    print(f"http://{_HOST}:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(app, http="httptools", loop="asyncio", log_level="warning")
    uvicorn.Server(config).run([listener])


@contextlib.contextmanager
def server(*arguments: object) -> Iterator[int]:
    """Runs a Python program that prints its URL when it is ready, and gives its port."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.terminate()


@dataclasses.dataclass
class Result:
    latencies: list[float] = dataclasses.field(default_factory=list)
    failures: int = 0
    seconds: float = 0

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def __add__(self, other: "Result") -> "Result":
        return Result(
            self.latencies + other.latencies,
            self.failures + other.failures,
            self.seconds + other.seconds,
        )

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


async def measure(ports: list[int], requests: list[bytes], clients: int) -> list[Result]:
    """Each server's result under one load."""
    results = dict.fromkeys(ports, Result())
    for port in ports:
        await load(port, requests[::-1], 1, asyncio.sleep(0.3))
    for turn, port in itertools.product(range(_TURNS), ports):
        start = turn * len(requests) // _TURNS
        rotated = requests[start:] + requests[:start]
        results[port] += await load(port, rotated, clients, asyncio.sleep(_TURN_SECONDS))
    return list(results.values())


async def count_errors(port: int, requests: list[bytes], labels: np.ndarray) -> int:
    async with connect(port) as ask:
        answers = [orjson.loads((await ask(request))[1]) for request in requests]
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
    train_file, model_dir = given.scratch / "train.npz", given.scratch / "bench"
    np.savez(train_file, examples=examples, labels=labels)
    tfknn.Classifier(examples, labels).export(model_dir)
    requests = {batch: encode(queries, batch) for batch in (1, 100)}
    # The command itself, so that the server has its process-wide options.
    with server("-m", "tfknn.main", "serve", f"--model_dir={model_dir}", "--port=0") as port:
        with server("-m", __name__, train_file) as peer_port:
            for clients, batch in _LOADS:
                ours, peer = asyncio.run(measure([port, peer_port], requests[batch], clients))
                assert not ours.failures and not peer.failures
                ratio = ours.rate / peer.rate
                case = f"HTTP, {clients} at a time, batches of {batch}"
                target = goal(f"{_TARGET}x", ratio >= _TARGET)
                yield row(case, str(ours), f"{peer} intelex", f"{ratio:.2f}x", target)
        errors = asyncio.run(count_errors(port, requests[100], truth))
        swap = asyncio.run(load(port, requests[1], 16, swap_version(port, model_dir)))
    yield row("HTTP, errors in 10,000", f"{errors:,}", target=goal("1,377", errors == 1377))
    failed = f"{swap.failures} of {len(swap.latencies):,}"
    yield row("HTTP, failures in a version swap", failed, target=goal("0", not swap.failures))


if __name__ == "__main__":
    serve_peer(sys.argv[1])
