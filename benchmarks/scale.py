"""How time and memory grow with the data, in one process and in several."""

import concurrent.futures
import json
import pathlib
import socket
import struct
from collections.abc import Iterator

import numpy as np

from benchmarks.inputs import Inputs, shifted_copies
from benchmarks.processes import Run, run_tfknn
from benchmarks.table import duration, goal, row


def rows(given: Inputs) -> Iterator[str]:
    runs = {}
    for sizes in [(1, 1), (1, 10), (10, 1)]:
        runs[sizes] = run = run_tfknn(f"--dataset={_write_copies(given, *sizes)}")
        seconds = run.result["seconds"]
        yield row(
            f"the command, {sizes[0] * 60_000:,} rows, {sizes[1] * 10_000:,} queries",
            f"{duration(seconds['index'] + seconds['search'])} to build and search, "
            f"{run.gigabytes:.2f} GB",
            target=goal("under 3 GB", run.gigabytes < 3),
        )
    workers = _run_workers(2, f"--dataset={given.scratch / '10-1'}", "--test_size=2000")
    wrong = [row for row in runs[10, 1].result["error_ids"] if row < 2000]
    assert workers[0].result["error_ids"] == wrong
    peak = max(worker.gigabytes for worker in workers)
    yield row("600,000 rows, 2,000 queries, 2 workers: each one's peak", f"{peak:.2f} GB")


def _write_copies(given: Inputs, train_copies: int, test_copies: int) -> pathlib.Path:
    """A folder of IDX files with shifted copies of Fashion-MNIST."""
    task, folder = given.fashion, given.scratch / f"{train_copies}-{test_copies}"
    folder.mkdir()
    for name, images, labels, copies in [
        ("train", task.examples, task.labels, train_copies),
        ("t10k", task.queries, task.truth, test_copies),
    ]:
        count = len(images) * copies
        with (folder / f"{name}-images-idx3-ubyte").open("wb") as file:
            file.write(struct.pack(">4I", 0x803, count, 28, 28))
            file.writelines(batch.tobytes() for batch in shifted_copies(images, copies))
        content = struct.pack(">2I", 0x801, count) + labels.astype(np.uint8).tobytes() * copies
        (folder / f"{name}-labels-idx1-ubyte").write_bytes(content)
    return folder


def _run_workers(count: int, *arguments: str) -> list[Run]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    cluster = {"worker": [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]}
    for listener in listeners:
        listener.close()

    def work(index: int) -> Run:
        config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        return run_tfknn(*arguments, TF_CONFIG=json.dumps(config))

    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))
