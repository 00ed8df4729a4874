"""A Keras 3 layer, to put a model behind an encoder. Import this before loading a `.keras` file."""

import json
import math
import pathlib
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import keras
import numpy as np
import tensorflow as tf

from tfknn._internal import text
from tfknn.errors import InputError
from tfknn.model import Model
from tfknn.saved_model import format, signatures
from tfknn.search import Index


@keras.saving.register_keras_serializable(package="tfknn")
class KNN(keras.layers.Layer):
    """Gives a dict with the outputs of a model's `serving_default` signature.

    The layer has no weights to train, and no gradient passes through it. It keeps one model for
    life, as a traced function would go on answering from the old one. For other examples, call
    `KNN(layer.model.add(...))` on the same input.

    Args:
        model: a `Classifier`, a `Regressor` or an `Index` of the encoder's outputs.
        name: the layer's name.
        dtype, trainable: as for any layer. Inputs are never cast to a narrower type.

    Raises:
        InputError: if `model` is of another kind, or Keras's backend is not TensorFlow.
    """

    def __init__(
        self,
        model: Model | Index | None,
        *,
        name: str | None = None,
        dtype: Any = None,
        trainable: bool = False,
    ) -> None:
        if (backend := keras.backend.backend()) != "tensorflow":
            raise InputError(f"KNN needs Keras's tensorflow backend; it is {backend}")
        super().__init__(name=name, dtype=dtype, trainable=trainable, autocast=False)
        self.supports_jit = False  # Keras would compile the whole model with XLA on a GPU.
        self.built = True
        self._held: Callable[[], tuple[Any, dict[str, signatures.Signature]]] = _no_model
        if model is not None:  # A layer that is being loaded gets its model from `load_assets`.
            self._hold(model)

    @property
    def model(self) -> Any:
        """The model or the index that answers."""
        return self._held()[0]

    @model.setter
    def model(self, _: Any) -> None:
        raise AttributeError("a KNN layer keeps its model; call KNN(new_model) on the same input")

    @tf.autograph.experimental.do_not_convert
    def call(self, inputs: Any) -> dict[str, tf.Tensor]:
        """The outputs for a batch of the encoder's outputs or, for a table, a dict of columns."""
        found = self._held()[1]
        if not isinstance(inputs, Mapping):
            inputs = {"inputs": tf.stop_gradient(inputs)}
            signature = found["serving_default"]
        else:
            inputs = {name: tf.reshape(column, [-1]) for name, column in inputs.items()}
            signature = found.get("columns", found["serving_default"])
        if missing := [name for name in signature.inputs if name not in inputs]:
            raise InputError(f"this layer takes a dict with the inputs {text.listed(missing)}")
        return signature.function(inputs)

    def compute_output_spec(self, inputs: Any) -> dict[str, keras.KerasTensor]:
        """The outputs' shapes and types, which need no search."""
        shapes = json.loads(self._shapes)
        batch, *sizes = keras.tree.flatten(inputs)[0].shape
        known = not isinstance(inputs, Mapping) and None not in sizes
        if known and math.prod(sizes) != shapes["columns"]:
            raise InputError(
                f"the model's examples have {shapes['columns']} values each, but the layer's "
                f"input has the shape {inputs.shape}"
            )
        outputs = shapes["outputs"].items()
        return {name: keras.KerasTensor((batch, *rest), dtype) for name, (rest, dtype) in outputs}

    def get_config(self) -> dict[str, Any]:
        """What Keras needs to connect the layer before its examples are read."""
        return super().get_config() | {"shapes": self._shapes}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "KNN":
        """A layer that waits for `load_assets`."""
        layer = cls(None, **{name: config[name] for name in ("name", "dtype", "trainable")})
        layer._shapes = config["shapes"]
        return layer

    def save_assets(self, dir_path: str) -> None:
        """Stores the model in a `.keras` file, with the settings and arrays of an export."""
        arrays = format.arrays_of(self.model)
        texts = {
            name: arrays.pop(name).tolist() for name in list(arrays) if text.is_text(arrays[name])
        }
        stored = {"settings": format.settings_of(self.model), "texts": texts}
        pathlib.Path(dir_path, "model.json").write_text(json.dumps(stored))
        np.savez(pathlib.Path(dir_path, "arrays.npz"), allow_pickle=False, **arrays)

    def load_assets(self, dir_path: str) -> None:
        """Reads what `save_assets` stored."""
        stored = json.loads(pathlib.Path(dir_path, "model.json").read_text())
        with np.load(pathlib.Path(dir_path, "arrays.npz")) as numbers:
            arrays = {name: text.as_text(items) for name, items in stored["texts"].items()}
            self._hold(format.rebuild(stored["settings"], {**numbers, **arrays}.__getitem__))

    def _hold(self, model: Model | Index) -> None:
        if not isinstance(model, Model | Index):
            kind = type(model).__name__
            raise InputError(f"KNN takes a tfknn Classifier, Regressor or Index; got a {kind}")
        found, columns = signatures.of(model), model.examples.columns
        self._held = lambda: (model, found)
        # As attributes, TensorFlow tracks these for `tf.saved_model.save`.
        self._module = tf.Module()
        self._module.parts = [model, *found["serving_default"].variables]
        answer = found["serving_default"].function(found["serving_default"].sample(1, columns))
        outputs = {name: (t.shape.as_list()[1:], t.dtype.name) for name, t in answer.items()}
        self._shapes = json.dumps({"columns": columns, "outputs": outputs})


def _no_model() -> NoReturn:
    raise InputError("this KNN layer has no examples: a config alone does not hold them")
