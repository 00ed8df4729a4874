"""The functions of an export. Called eagerly, they are also what the server runs."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfknn._internal.values import require
from tfknn._internal.variables import as_variable
from tfknn.model import Classifier, Model
from tfknn.saved_model import format
from tfknn.search import Index

# A request chooses its own size, so that of its answer needs a limit.
MAX_VALUES = 2**24

Tensors = Mapping[str, Any]


class Signature(NamedTuple):
    """A function from named inputs to named tensors, and the variables of its own that it reads."""

    function: Callable[[Tensors], dict[str, tf.Tensor]]
    inputs: dict[str, tf.TensorSpec]
    variables: Sequence[tf.Variable] = ()

    def sample(self, rows: int, columns: int) -> dict[str, np.ndarray]:
        """Valid inputs of so many rows, for examples of so many columns."""

        def filled(spec: tf.TensorSpec) -> np.ndarray:
            if spec.dtype == tf.string:
                return np.full(rows, b"", object)
            is_batch = spec.shape.rank is None and spec.dtype.is_floating
            return np.ones((rows, columns) if is_batch else rows, spec.dtype.as_numpy_dtype)

        return {name: filled(spec) for name, spec in self.inputs.items()}


class _Queries(NamedTuple):
    """The inputs that hold a batch, how to take it from them, and how to count its rows."""

    inputs: dict[str, tf.TensorSpec]
    take: Callable[[Tensors], Any]
    values_per_row: int


def of(source: Model | Index) -> dict[str, Signature]:
    """The signatures of a model or an index. None gives out the examples."""
    settings = format.settings_of(source)
    answer, own = _answering(source)
    table = source.table if isinstance(source, Model) else None
    by_name = table and _by_name(table.names, table.categories)
    queries = by_name if table and by_name and table.categories else _by_place(source)

    def predictor(queries: _Queries, outputs: Sequence[str] | None = None) -> Signature:
        return Signature(
            lambda inputs: answer(queries.take(inputs), settings["k"], outputs), queries.inputs, own
        )

    k_name = next(name for n in range(9) if (name := "k" + "_" * n) not in queries.inputs)

    def with_k(inputs: Tensors) -> dict[str, tf.Tensor]:
        rows = _size(inputs[next(iter(queries.inputs))]) // queries.values_per_row
        return answer(queries.take(inputs), _one_k(inputs[k_name], rows), None)

    signatures = {
        "serving_default": predictor(queries),
        "with_k": Signature(with_k, queries.inputs | {k_name: tf.TensorSpec(None, tf.int32)}, own),
    }
    if by_name:
        signatures["columns"] = predictor(by_name)
    if isinstance(source, Classifier):
        known = ["known"] if "known" in source.output_names else []
        signatures["label_only"] = predictor(queries, ["label", "vote_share", *known])
    return signatures | _describing(source, settings)


def _answering(source: Model | Index) -> tuple[Callable[..., Any], list[tf.Variable]]:
    """A function of queries, k and the outputs to give; and the variables that only it reads."""
    if isinstance(source, Model):
        usual = [name for name in source.output_names if name != "vote_share"]
        return lambda queries, k, outputs: source.answer(queries, k, outputs or usual), []
    ids = [as_variable(source.ids)] if source.identities.given else []

    def search(queries: Any, k: Any, _: Any) -> dict[str, tf.Tensor]:
        distances, indices = source.search(queries, k)
        found = {"neighbor_indices": indices, "neighbor_distances": distances}
        return found | ({"neighbor_ids": tf.gather(ids[0].value(), indices)} if ids else {})

    return search, ids


def _by_place(source: Model | Index) -> _Queries:
    # Serving casts JSON numbers to uint8 without a check, so even pixels come in as floats.
    dtype = tf.float64 if source.examples.values.dtype == tf.float64 else tf.float32
    spec = {"inputs": tf.TensorSpec(None, dtype)}
    return _Queries(spec, lambda inputs: inputs["inputs"], source.examples.columns)


def _by_name(names: Sequence[str], categories: Mapping[str, Any]) -> _Queries:
    specs = {n: tf.TensorSpec([None], tf.string if n in categories else tf.float64) for n in names}
    return _Queries(specs, lambda inputs: {name: inputs[name] for name in names}, 1)


def _one_k(k: Any, rows: Any) -> tf.Tensor:
    """The k of a request, which in the row format comes once for each row."""
    largest = tf.reduce_max(k)
    require(tf.reduce_all(k == largest), "k must be the same for every row; got ", k)
    asked = rows * tf.cast(largest, tf.int64)
    rule = f"batch times k must be at most {MAX_VALUES}; got "
    return require(asked <= MAX_VALUES, rule, asked, of=largest)


def _describing(source: Model | Index, settings: format.Settings) -> dict[str, Signature]:
    facts = {
        "input_shape": np.array(source.examples.shape, np.int32),
        "settings": np.array(json.dumps(settings), object),
    }
    if isinstance(source, Classifier):
        names = [source.class_name(label) for label in source.classes.tolist()]
        facts |= {"classes": source.classes, "class_names": np.array(names, object)}
    held = {name: as_variable(fact) for name, fact in facts.items()}

    def describe(_: Tensors) -> dict[str, tf.Tensor]:
        return {n: tf.ensure_shape(held[n].value(), fact.shape) for n, fact in facts.items()}

    def classes(inputs: Tensors) -> dict[str, tf.Tensor]:
        """A row for each input value, as Serving's REST API and its batching both need."""
        rows, described = _size(inputs["inputs"]), describe(inputs)
        most = math.ceil(MAX_VALUES / 16 / len(facts["classes"]))
        rows = require(rows <= most, "send one value to get the classes; got ", rows, of=rows)
        return {n: tf.repeat(described[n][None], rows, axis=0) for n in ("classes", "class_names")}

    signatures = {"describe": Signature(describe, {}, list(held.values()))}
    if "classes" in facts:
        signatures["classes"] = Signature(classes, {"inputs": tf.TensorSpec([None], tf.float32)})
    return signatures


def _size(values: Any) -> tf.Tensor:
    return tf.size(values, tf.int64)
