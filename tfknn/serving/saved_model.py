"""One loaded version of a SavedModel, called through its signatures with NumPy arrays."""

import json
import pathlib
import re
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn.errors import InputError

Arrays = dict[str, np.ndarray]

DEFAULT_SIGNATURE = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY


class Signature:
    """A function from named arrays to named arrays, which reports bad input as InputError."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self.input_specs: dict[str, tf.TensorSpec] = function.structured_input_signature[1]
        self.output_specs: dict[str, tf.TensorSpec] = function.structured_outputs
        self.input_dtypes = {
            name: np.dtype(spec.dtype.as_numpy_dtype) for name, spec in self.input_specs.items()
        }
        # Known only for a tfknn export, whose rows are also known not to affect each other.
        self.values_per_row: int | None = None

    def __call__(self, inputs: Arrays) -> Arrays:
        for name, spec in self.input_specs.items():
            if spec.shape.rank is not None and not spec.shape.is_compatible_with(
                inputs[name].shape
            ):
                raise InputError(f"{name} must have shape {spec.shape}; got {inputs[name].shape}")
        try:
            outputs = self._function(**{name: tf.constant(a) for name, a in inputs.items()})
        except tf.errors.InvalidArgumentError as error:
            raise InputError(plain_message(error.message)) from None
        return {
            name: np.asarray(tensor.numpy(), tensor.dtype.as_numpy_dtype)
            for name, tensor in sorted(outputs.items())
        }


class Version:
    """A loaded and warmed-up export. `description` is empty if tfknn did not write it."""

    def __init__(self, path: pathlib.Path, number: int) -> None:
        self.number = number
        # Also keeps the variables alive, which the signatures only refer to weakly.
        self.module = tf.saved_model.load(str(path))
        self.signatures = {name: Signature(f) for name, f in self.module.signatures.items()}
        if not self.signatures:
            raise InputError("it has no signatures")
        self.description: Arrays = {}
        self.settings: dict[str, Any] = {}
        if "describe" in self.signatures:
            self.description = self.signatures["describe"]({})
            self.settings = json.loads(self.description["settings"].item())
            self._warm_up()

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one example."""
        return tuple(self.description["input_shape"].tolist())

    def output_values(self, signature: Signature, inputs: Arrays) -> int:
        """About how many values a call would give, or 0 if that is not known."""
        if not signature.values_per_row:
            return 0
        rows = len(np.atleast_1d(inputs["inputs"]))
        # A k above the training size is left for the graph to refuse.
        k = min(int(inputs["k"].max(initial=1)), self.settings["rows"]) if "k" in inputs else 1
        return rows * (signature.values_per_row + 2 * (k - 1))

    def _warm_up(self) -> None:
        """Has TensorFlow optimize each graph now, which also shows that it runs."""
        samples = {"inputs": np.zeros((1, *self.input_shape)), "k": np.array(1)}
        for signature in self.signatures.values():
            dtypes = signature.input_dtypes
            if dtypes:
                outputs = signature({name: samples[name].astype(dtypes[name]) for name in dtypes})
                signature.values_per_row = sum(array.size for array in outputs.values())


def plain_message(message: str) -> str:
    """The cause in a TensorFlow error, without the node names and the stack round it."""
    assertion = re.search(r"assertion failed: \[(.*)\]", message)
    if assertion:
        # Each item of the assertion's data is in brackets of its own.
        return " ".join(item.strip() for item in assertion[1].split("] ["))
    lines = re.split(r"\s*\[\[\{*node ", message)[0].strip().splitlines()
    return re.sub(r"\{\{.*?\}\}\s*", "", lines[-1]).strip() if lines else "invalid argument"
