"""Searches a training set that is sharded over the workers named in TF_CONFIG."""

import contextlib
import faulthandler
import hashlib
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn._internal.batches import Data
from tfknn.errors import InputError
from tfknn.search import Index, Neighbors, check_k
from tfknn.search.selection import nearest, no_neighbors


class Workers:
    """This process's place in the cluster. Every worker must make the same calls in one order.

    Args:
        timeout: the seconds to wait for the others, to start or at any exchange.
    """

    def __init__(self, timeout: float) -> None:
        self._complaint = (
            f"a worker in TF_CONFIG stopped, or did not answer within {timeout:g} s "
            "(`worker_timeout`); start them all again"
        )
        try:
            resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
            jobs = resolver.cluster_spec().as_dict()
            tasks = [(job, n) for job in ("chief", "worker") for n in range(len(jobs.get(job, ())))]
            self.number = tasks.index((resolver.task_type, resolver.task_id))
            self.count = len(tasks)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"TF_CONFIG must be JSON with a cluster of workers and this worker's task: {error}"
            ) from None
        tf.config.set_visible_devices([], "GPU")  # One replica for each worker.
        options = tf.distribute.experimental.CommunicationOptions(timeout_seconds=timeout)
        with _or_exit(timeout, f"error: {self._complaint}"), self._waiting():
            self._strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver, options)

    def gather(self, value: Any) -> tf.Tensor:
        """Every worker's value, stacked in the workers' order."""
        with self._waiting():
            return self._strategy.gather(tf.expand_dims(value, 0), axis=0)

    def agree(self, what: str, content: bytes) -> None:
        """Refuses to go on unless all workers have the same content."""
        digests = self.gather(np.frombuffer(hashlib.sha256(content).digest(), np.int64)).numpy()
        if (digests != digests[0]).any():
            raise InputError(f"the workers have different {what}; give all the same data and flags")

    @contextlib.contextmanager
    def _waiting(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            if "Could not start gRPC server" in error.message:
                raise InputError(
                    "this worker cannot listen on its port in TF_CONFIG; is it in use?"
                ) from None
            raise InputError(f"{self._complaint} ({error.message.splitlines()[0][:200]})") from None


@contextlib.contextmanager
def _or_exit(seconds: float, message: str) -> Iterator[None]:
    """Ends this process with a message if the block takes too long.

    The strategy waits an hour for a worker to join, and holds the GIL meanwhile. faulthandler's
    timer needs no GIL, but can only write a traceback: a child process prints the message instead.
    """
    script = "import sys; sys.stdin.read() and sys.exit(sys.argv[1])"
    with subprocess.Popen([sys.executable, "-c", script, message], stdin=subprocess.PIPE) as child:
        assert child.stdin
        faulthandler.dump_traceback_later(seconds, file=child.stdin, exit=True)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


class ShardedIndex:
    """Wraps the index of this worker's shard, and answers for all the shards in the workers' order.

    Attributes:
        size: the number of examples in all the shards.
        examples: those of this shard.
    """

    def __init__(self, index: Index, workers: Workers) -> None:
        self._index, self._workers = index, workers
        self.examples, self.metric, self.distance = index.examples, index.metric, index.distance
        sizes = workers.gather(tf.constant(index.size, tf.int64)).numpy()
        self._first, self.size = int(sizes[: workers.number].sum()), int(sizes.sum())

    def prepare(self, queries: int | None = None, k: int = 5) -> None:
        """As `Index.prepare`, for this shard."""
        self._index.prepare(queries, min(k, self._index.size))

    def search(self, queries: Data, k: int = 5) -> Neighbors:
        """As `Index.search`. All the workers must give the same queries."""
        k = check_k(k, self.size)
        return self.examples.map_queries(lambda checked: self.search_checked(checked, k), queries)

    def search_checked(self, queries: tf.Tensor, k: int | tf.Tensor) -> Neighbors:
        """As `Index.search_checked`."""
        self._workers.agree("queries", queries.numpy().astype(np.float64).tobytes())
        own = min(int(k), self._index.size)
        distances, indices = self._index.search_checked(queries, own)
        mine = zip(
            (distances, indices + self._first), no_neighbors(len(queries), k - own), strict=True
        )
        everyone = (self._workers.gather(tf.concat(parts, axis=1)) for parts in mine)
        return nearest(Neighbors(*(tf.concat(tf.unstack(part), axis=1) for part in everyone)), k)

    def gather(self, indices: tf.Tensor) -> tf.Tensor:
        """As `Index.gather`, in float64, from whichever shards hold the rows."""
        local = np.asarray(indices) - self._first
        held = (local >= 0) & (local < self._index.size)
        rows = tf.cast(self._index.gather(local * held), tf.float64) * held[..., None]
        return tf.reduce_sum(self._workers.gather(rows), axis=0)
