"""Searches a training set that is sharded over the workers named in TF_CONFIG."""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from tfknn.batches import Data
from tfknn.errors import InputError
from tfknn.search import Index, Neighbors
from tfknn.search.selection import nearest, no_neighbors


class Workers:
    """This process's place in the cluster. Every worker must make the same calls in one order.

    Args:
        timeout: the seconds to wait for the others, to start or at any exchange.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        try:
            resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
            jobs = resolver.cluster_spec().as_dict()
            tasks = [(job, n) for job in ("chief", "worker") for n in range(len(jobs.get(job, ())))]
            self.number, self.count = (
                tasks.index((resolver.task_type, resolver.task_id)),
                len(tasks),
            )
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"TF_CONFIG must be JSON with a cluster of workers and this worker's task: {error}"
            ) from None
        tf.config.set_visible_devices([], "GPU")  # One replica for each worker.
        # The strategy would wait an hour for a worker to join, and has no public way to say less.
        context.context().configure_coordination_service(
            service_type="standalone",
            service_leader="/job:{}/task:{}".format(*tasks[0]),
            cluster_register_timeout_in_ms=int(timeout * 1000),
            heartbeat_timeout_in_ms=int(timeout * 1000),
        )
        options = tf.distribute.experimental.CommunicationOptions(timeout_seconds=timeout)
        with self._waiting():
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
            raise InputError(
                f"a worker in TF_CONFIG stopped, or did not answer within {self._timeout:g} s "
                f"(--worker_timeout); start them all again ({error.message.splitlines()[0][:200]})"
            ) from None


class ShardedIndex(Index):
    """An index of this worker's shard that answers for all the shards, in the workers' order."""

    def __init__(self, examples: Data, metric: str, workers: Workers) -> None:
        super().__init__(examples, metric)
        self._workers = workers
        sizes = workers.gather(tf.constant(self.examples.count, tf.int64)).numpy()
        self._first, self._total = int(sizes[: workers.number].sum()), int(sizes.sum())

    @property
    def size(self) -> int:
        return self._total

    def search_checked(self, queries: tf.Tensor, k: int | tf.Tensor) -> Neighbors:
        self._workers.agree("queries", queries.numpy().astype(np.float64).tobytes())
        own = min(int(k), self.examples.count)
        distances, indices = super().search_checked(queries, own)
        mine = zip(
            (distances, indices + self._first), no_neighbors(len(queries), k - own), strict=True
        )
        everyone = (self._workers.gather(tf.concat(parts, axis=1)) for parts in mine)
        return nearest(Neighbors(*(tf.concat(tf.unstack(part), axis=1) for part in everyone)), k)

    def gather(self, indices: tf.Tensor) -> tf.Tensor:
        local = np.asarray(indices) - self._first
        held = (local >= 0) & (local < self.examples.count)
        rows = tf.cast(super().gather(local * held), tf.float64) * held[..., None]
        return tf.reduce_sum(self._workers.gather(rows), axis=0)
