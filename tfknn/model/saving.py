"""The export format: a model's signatures, and the variables that rebuild it."""

import json
import os
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tfknn._internal.examples import require
from tfknn.saved_model.versions import save_next_version

if TYPE_CHECKING:
    from tfknn.model.base import Model, Poll

# Raise this when `loading` must tell old exports from new, and add a fixture for the new format.
FORMAT_VERSION = 1
# A request chooses its own k, so the size of its answer needs a limit.
_MOST_NEIGHBORS = 2**24


def export(model: "Model", model_dir: str | os.PathLike[str]) -> str:
    """Writes `model` as the next version in `model_dir`."""
    options = model.options()
    examples = model.examples
    settings = options | {
        "format_version": FORMAT_VERSION,
        "task": model.task,
        "rows": examples.count,
        "input_shape": list(examples.shape),
        "pixels": examples.pixels,
    }
    # No signature gives out the examples: any server would hand them to whoever asked.
    root = tf.Module()
    root.examples = examples.values
    root.labels = tf.Variable(model.labels, trainable=False)
    root.settings = tf.Variable(json.dumps(settings), trainable=False)
    maps = model.features.maps if model.features else []
    root.offsets, root.factors = [m.offset for m in maps], [m.factor for m in maps]
    root.graph_variables = list(model.variables)

    @tf.function(input_signature=[], autograph=False)
    def describe() -> dict[str, tf.Tensor]:
        facts = {"input_shape": tf.constant(examples.shape), "settings": root.settings.value()}
        if "class_names" in options:
            classes, names = map(list, zip(*options["class_names"], strict=True))
            facts |= {"classes": tf.constant(classes, root.labels.dtype), "class_names": names}
        return {name: tf.convert_to_tensor(fact) for name, fact in facts.items()}

    return str(save_next_version(root, _predictors(model) | {"describe": describe}, model_dir))


def _predictors(model: "Model") -> dict[str, Any]:
    # Serving casts JSON numbers to uint8 without a check, so even pixels come in as floats.
    wide = model.examples.values.dtype == tf.float64
    inputs = tf.TensorSpec(None, tf.float64 if wide else tf.float32, name="inputs")

    @tf.function(input_signature=[inputs, tf.TensorSpec([], tf.int32)], autograph=False)
    def poll(inputs: tf.Tensor, k: tf.Tensor) -> "Poll":
        found = model.poll(inputs, k)
        return tf.nest.map_structure(lambda part: tf.ensure_shape(part, [None, None]), found)

    def answer(inputs: tf.Tensor, k: Any) -> dict[str, tf.Tensor]:
        found = poll(inputs, k)
        outputs = model.outputs(found, [model.output, "probabilities"])
        distances, indices = found.neighbors
        return _shaped(
            model, outputs | {"neighbor_indices": indices, "neighbor_distances": distances}
        )

    @tf.function(input_signature=[inputs], autograph=False)
    def serving_default(inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return answer(inputs, model.k)

    @tf.function(input_signature=[inputs, tf.TensorSpec(None, tf.int32, name="k")], autograph=False)
    def with_k(inputs: tf.Tensor, k: tf.Tensor) -> dict[str, tf.Tensor]:
        largest = tf.reduce_max(k)
        require(tf.reduce_all(k == largest), "k must be the same for every row; got ", k)
        asked = tf.size(inputs, tf.int64) // model.examples.columns * tf.cast(largest, tf.int64)
        rule = f"batch times k must be at most {_MOST_NEIGHBORS}; got "
        return answer(inputs, require(asked <= _MOST_NEIGHBORS, rule, asked, of=largest))

    @tf.function(input_signature=[inputs], autograph=False)
    def label_only(inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return _shaped(model, model.outputs(poll(inputs, model.k), ["label", "vote_share"]))

    signatures = {"serving_default": serving_default, "with_k": with_k}
    return signatures | ({"label_only": label_only} if model.output == "label" else {})


def _shaped(model: "Model", outputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """Declares the shapes that loops hide, for clients that read the signatures."""
    shapes = {
        "label": [None],
        "vote_share": [None],
        "probabilities": [None, len(getattr(model, "classes", ()))],
    }
    return {name: tf.ensure_shape(t, shapes.get(name, t.shape)) for name, t in outputs.items()}
