"""The bodies of TensorFlow Serving's REST requests and responses."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import orjson
import tensorflow as tf
from tensorflow.core.framework import types_pb2

from tfknn.errors import InputError
from tfknn.serving import tensors
from tfknn.serving.saved_model import DEFAULT_SIGNATURE, Arrays, Signature, Version

# Each row of the answer is an object, which costs far more memory than its values.
MAX_INSTANCES = 250_000


@dataclasses.dataclass(frozen=True)
class PredictRequest:
    """A call of one signature. `rows` counts the instances, and is None in the column format."""

    signature: Signature
    inputs: Arrays
    rows: int | None


def read_request(body: bytes, signatures: Mapping[str, Signature]) -> PredictRequest:
    """Reads the body of a predict request, in the row or the column format."""
    request = tensors.parse(body)
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise InputError('the body must be a JSON object with one of "instances" and "inputs"')
    name = request.get("signature_name", "")
    if not isinstance(name, str):
        raise InputError('"signature_name" must be a string')
    signature = signatures.get(name or DEFAULT_SIGNATURE)
    if signature is None:
        raise InputError(
            f"Serving signature name: {json.dumps(name[:100] or DEFAULT_SIGNATURE)} not found in"
            f" signature def; choose from {', '.join(sorted(signatures))}"
        )
    if "inputs" in request:
        columns, rows = _named(request["inputs"], signature), None
    else:
        columns, rows = _columns(request["instances"], signature), len(request["instances"])
    inputs = {
        name: tensors.to_array(columns[name], name, dtype)
        for name, dtype in signature.input_dtypes.items()
    }
    return PredictRequest(signature, inputs, rows)


def write_response(outputs: Arrays, rows: int | None) -> bytes:
    """The body that answers a request of `rows` instances, or one in the column format."""
    if rows is not None and any(array.shape[:1] != (rows,) for array in outputs.values()):
        raise InputError('the outputs do not have one row for each instance; send "inputs" instead')
    columns = {name: tensors.from_array(array, name) for name, array in outputs.items()}
    if len(columns) == 1:
        [result] = columns.values()
    elif rows is None:
        result = columns
    else:
        result = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    key = "outputs" if rows is None else "predictions"
    return orjson.dumps({key: result}, option=orjson.OPT_SERIALIZE_NUMPY)


def status(versions: list[Version]) -> dict[str, Any]:
    """The body that says that these versions are ready."""
    ready = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    return {"model_version_status": [{"version": str(v.number), **ready} for v in versions]}


def metadata(name: str, version: Version) -> dict[str, Any]:
    """The body that lists a version's signatures, with their types and shapes."""
    definitions = {
        key: {
            "inputs": _tensor_infos(signature.input_specs),
            "outputs": _tensor_infos(signature.output_specs),
            "method_name": tf.saved_model.PREDICT_METHOD_NAME,
        }
        for key, signature in version.signatures.items()
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(version.number)},
        "metadata": {"signature_def": {"signature_def": definitions}},
    }


def _has_names(value: Any) -> bool:
    return isinstance(value, dict) and not tensors.is_base64(value)


def _named(value: Any, signature: Signature) -> dict[str, Any]:
    """A value for each input, from an object or, where there is one input, from its bare value."""
    names = signature.input_specs.keys()
    if len(names) == 1 and not _has_names(value):
        return dict.fromkeys(names, value)
    if not isinstance(value, dict) or value.keys() != names:
        raise InputError(f"expected an object with exactly these keys: {sorted(names)}")
    return value


def _columns(instances: Any, signature: Signature) -> dict[str, Any]:
    if not isinstance(instances, list) or not instances:
        raise InputError('"instances" must be a list of at least one example')
    if len(instances) > MAX_INSTANCES:
        raise InputError(f'there are over {MAX_INSTANCES:,} instances; send them as "inputs"')
    if not _has_names(instances[0]):
        return _named(instances, signature)
    rows = [_named(instance, signature) for instance in instances]
    return {name: [row[name] for row in rows] for name in signature.input_specs}


def _tensor_infos(specs: Mapping[str, tf.TensorSpec]) -> dict[str, Any]:
    return {
        name: {
            "dtype": types_pb2.DataType.Name(spec.dtype.as_datatype_enum),
            "tensor_shape": {
                "dim": [{"size": str(dim.size), "name": ""} for dim in spec.shape.as_proto().dim],
                "unknown_rank": spec.shape.rank is None,
            },
            "name": f"{name}:0",
        }
        for name, spec in specs.items()
    }
