"""A signature as the server calls it: NumPy arrays in, NumPy arrays out."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn.errors import InputError

Arrays = dict[str, np.ndarray]

DEFAULT = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY


@dataclasses.dataclass(eq=False)
class Signature:
    """A function from named arrays to named arrays, which reports bad input as InputError.

    Attributes:
        function: gives tensors or arrays by name.
        dtypes: the type of each input.
        values_per_row: the size of one row's answer, less its neighbours. It is known only where
            rows do not affect each other, so that calls may be batched or split; else it is None.
        values_per_neighbor: what each neighbour adds to that size.
        k: the number of neighbours.
        k_input: the name of the input that overrides k, if there is one.
        max_k: the number of examples.
        keyed: whether the inputs are a table's columns.
        nullable: whether a value may be missing.
    """

    function: Callable[[Arrays], Mapping[str, Any]]
    dtypes: dict[str, np.dtype]
    values_per_row: int | None = None
    values_per_neighbor: int = 0
    k: int = 0
    k_input: str | None = None
    max_k: int = 0
    keyed: bool = False
    nullable: bool = False

    def __call__(self, inputs: Arrays) -> Arrays:
        try:
            outputs = self.function(inputs)
        except tf.errors.InvalidArgumentError as error:
            raise InputError(plain_message(error.message)) from None
        return {name: _as_array(outputs[name]) for name in sorted(outputs)}

    def row_inputs(self, inputs: Arrays) -> Arrays:
        """The inputs that have one entry for each row."""
        return {name: array for name, array in inputs.items() if name != self.k_input}

    def rows(self, inputs: Arrays) -> int:
        """The number of rows in a call."""
        return max((len(a) for a in self.row_inputs(inputs).values() if a.ndim), default=1)

    def output_values(self, inputs: Arrays) -> int:
        """How many values a call will give, or 0 if that is not known."""
        if self.values_per_row is None:
            return 0
        # A k that is out of range is left for the function to refuse.
        k = int(inputs[self.k_input].max().clip(1, self.max_k)) if self.k_input else self.k
        return self.rows(inputs) * (self.values_per_row + self.values_per_neighbor * k)


def plain_message(message: str) -> str:
    """The cause in a TensorFlow error, without the node names and the stack round it."""
    assertion = re.search(r"assertion failed: \[(.*)\]", message)
    if assertion:
        # Each item of the assertion's data is in brackets of its own.
        return " ".join(item.strip() for item in assertion[1].split("] ["))
    lines = re.split(r"\s*\[\[\{*node ", message)[0].strip().splitlines()
    return re.sub(r"\{\{.*?\}\}\s*", "", lines[-1]).strip() if lines else "invalid argument"


def _as_array(output: Any) -> np.ndarray:
    value = output.numpy() if isinstance(output, tf.Tensor) else output
    return np.asarray(value, object if isinstance(value, bytes) else None)
