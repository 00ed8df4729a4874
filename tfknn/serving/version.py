"""One version of a model, loaded and ready to answer."""

import pathlib
import uuid
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn.saved_model import format, signatures
from tfknn.search import Index
from tfknn.serving import session
from tfknn.serving.signature import Arrays, Signature

# A search takes one path for a few rows and another for many.
_WARM_UP_ROWS = (32, 1)


class Version:
    """A tfknn export, rebuilt so that it has the fast search, or any other SavedModel's graph.

    Attributes:
        number: the version.
        key: differs each time that a version is loaded, even under the same number.
        definitions: the SignatureDef protos that the SavedModel declares.
        model: the model or the index; None if tfknn did not write this SavedModel.
        signatures: what can be called, by name.
    """

    def __init__(self, path: pathlib.Path, number: int) -> None:
        self.number = number
        self.key = uuid.uuid4().hex
        self.definitions = session.read_signature_defs(path)
        self.model: Any = None
        if "describe" in self.definitions and (settings := format.read_settings(path)):
            model = format.load(path)
            functions = signatures.of(model)
            # An export that was saved again with other signatures has to run as its graph.
            if self.definitions.keys() <= functions.keys():
                self.model, self.signatures = model, _warmed_up(model, functions, settings["k"])
                return
        self.signatures = session.load_signatures(path, self.definitions)


def _warmed_up(
    model: Any, functions: dict[str, signatures.Signature], k: int
) -> dict[str, Signature]:
    """Builds and compiles the search, and runs each signature, so that no request waits for it."""
    (model if isinstance(model, Index) else model.index).prepare(None, k)
    table = None if isinstance(model, Index) else model.table
    ready = {}
    for name, function in functions.items():
        specs = function.inputs
        dtypes = {key: np.dtype(spec.dtype.as_numpy_dtype) for key, spec in specs.items()}
        ready[name] = signature = Signature(function.function, dtypes)
        if name in ("describe", "classes"):
            continue
        signature.k, signature.max_k = k, model.examples.count
        signature.k_input = next((key for key in specs if specs[key].dtype == tf.int32), None)
        signature.keyed = any(spec.shape.rank == 1 for spec in specs.values())
        signature.nullable = bool(table and table.fills)
        for rows in _WARM_UP_ROWS:
            examples = model.examples.read(np.arange(rows) % model.examples.count)
            values = table.decode(examples) if table and signature.keyed else {"inputs": examples}
            inputs = {key: np.array(values.get(key, k), dtype) for key, dtype in dtypes.items()}
            outputs = signature(inputs)
        _measure(signature, outputs)
    return ready


def _measure(signature: Signature, one_row: Arrays) -> None:
    of_neighbors = {name for name in one_row if name.startswith("neighbor_")}
    signature.values_per_neighbor = len(of_neighbors)
    signature.values_per_row = sum(a.size for n, a in one_row.items() if n not in of_neighbors)
