"""Builds a model whose examples are shared among several workers."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfknn._internal.batches import Data, batches
from tfknn._internal.examples import Examples
from tfknn._internal.ids import Ids
from tfknn.config import ModelConfig
from tfknn.errors import InputError
from tfknn.features import Features
from tfknn.features.pipeline import steps_using_labels
from tfknn.model import inputs
from tfknn.model.base import Model
from tfknn.model.metadata import Metadata
from tfknn.model.parts import Parts
from tfknn.search.sharded import ShardedIndex, Workers


def sharded_model(
    model_type: type[Model],
    examples: Data,
    labels: np.ndarray,
    workers: Workers,
    config: ModelConfig,
    metadata: Metadata,
    ids: Any = None,
) -> Model:
    """A model that holds one consecutive shard of the examples, and all the labels.

    Every worker passes the whole training set, in a form that can be read more than once. The
    steps are fitted as it streams past, so they equal those of one process.
    """
    table, config, metadata = inputs.fit_table(examples, labels, ids, config, metadata)
    if needy := steps_using_labels(config):
        raise InputError(
            f"`{needy[0]}` needs the whole training set in one process; leave it out, or unset "
            "TF_CONFIG"
        )
    labels = model_type.read_labels([labels])
    if len(labels) < workers.count:
        raise InputError(f"{workers.count} workers cannot share {len(labels)} examples")

    def stream() -> Iterator[np.ndarray]:
        return batches(inputs.encode(examples, table, metadata.columns), "examples")

    start, end = (len(labels) * n // workers.count for n in (workers.number, workers.number + 1))
    shard = Examples(_rows(stream(), start, end), False if table else None)
    parts = Parts(config, metadata, table, shard, labels, Ids.of(ids, len(labels)))
    if config.steps:
        no_classes = np.zeros(len(labels), np.int32)
        features = Features.fit(config, shard, parts.categories, stream, no_classes)
        parts = dataclasses.replace(parts, features=features)
    index = ShardedIndex(parts.build_index(None), workers)
    return model_type.from_parts(dataclasses.replace(parts, index=index))


def _rows(stream: Iterator[np.ndarray], start: int, end: int) -> Iterator[np.ndarray]:
    for batch in stream:
        if start < len(batch):
            yield batch[max(start, 0) : end].copy()
        start, end = start - len(batch), end - len(batch)
        if end <= 0:
            return
