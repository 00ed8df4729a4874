"""The bodies of TensorFlow Serving's REST requests and responses."""

import dataclasses
import json
from collections.abc import Collection, Mapping
from typing import Any

import orjson
from tensorflow.core.framework import types_pb2

from tfknn._internal import text
from tfknn.errors import InputError
from tfknn.serving import tensors
from tfknn.serving.signature import DEFAULT, Arrays, Signature
from tfknn.serving.version import Version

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
    if "inputs" in request:
        signature = _choose_signature(signatures, name, request["inputs"])
        columns, rows = _named(request["inputs"], signature), None
    else:
        instances = _checked_instances(request["instances"])
        signature = _choose_signature(signatures, name, instances[0])
        columns, rows = _columns(instances, signature), len(instances)
    inputs = {
        name: tensors.to_array(columns[name], name, dtype, signature.nullable)
        for name, dtype in signature.dtypes.items()
    }
    if signature.keyed:
        _check_columns(signature.row_inputs(inputs), rows)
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
            "inputs": _tensor_infos(definition.inputs),
            "outputs": _tensor_infos(definition.outputs),
            "method_name": definition.method_name,
        }
        for key, definition in version.definitions.items()
        if key in version.signatures
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(version.number)},
        "metadata": {"signature_def": {"signature_def": definitions}},
    }


def _choose_signature(signatures: Mapping[str, Signature], name: Any, given: Any) -> Signature:
    """The named signature. Without a name, values keyed by column go to the one that takes them."""
    if not isinstance(name, str):
        raise InputError('"signature_name" must be a string')
    signature = signatures.get(name or DEFAULT)
    if signature is None:
        raise InputError(
            f"Serving signature name: {json.dumps(name[:100] or DEFAULT)} not found in"
            f" signature def; choose from {', '.join(sorted(signatures))}"
        )
    if name in ("", DEFAULT) and _has_names(given) and not given.keys() >= signature.dtypes.keys():
        return next((each for each in (signature, *signatures.values()) if each.keyed), signature)
    return signature


def _checked_instances(instances: Any) -> list[Any]:
    if not isinstance(instances, list) or not instances:
        raise InputError('"instances" must be a list of at least one example')
    if len(instances) > MAX_INSTANCES:
        raise InputError(f'there are over {MAX_INSTANCES:,} instances; send them as "inputs"')
    return instances


def _check_columns(columns: Arrays, rows: int | None) -> None:
    for name, column in columns.items():
        if column.ndim != 1:
            wanted = (
                "one value in each instance" if rows else "a flat list with a value for each row"
            )
            raise InputError(f"{name} must be {wanted}")


def _has_names(value: Any) -> bool:
    return isinstance(value, dict) and not tensors.is_base64(value)


def _named(value: Any, signature: Signature) -> dict[str, Any]:
    """A value for each input, from an object or, where there is one input, from its bare value."""
    names = signature.dtypes.keys()
    if len(names) == 1 and not _has_names(value):
        return dict.fromkeys(names, value)
    if not isinstance(value, dict):
        raise InputError(f"expected an object with the keys {_quoted(names)}")
    if not value.keys() >= names:
        advice = "; send null for a missing value" if signature.keyed else ""
        raise InputError(f"no value is given for {_quoted(names - value.keys())}{advice}")
    return value


def _columns(instances: list[Any], signature: Signature) -> dict[str, Any]:
    if not _has_names(instances[0]):
        return _named(instances, signature)
    rows = [_named(instance, signature) for instance in instances]
    # A table's rows may have columns that the model left out.
    if not signature.keyed and any(len(row) > len(signature.dtypes) for row in rows):
        raise InputError(f"each instance must have only the keys {_quoted(signature.dtypes)}")
    return {name: [row[name] for row in rows] for name in signature.dtypes}


def _quoted(names: Collection[str]) -> str:
    return text.listed([json.dumps(name, ensure_ascii=False) for name in sorted(names)])


def _tensor_infos(infos: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: {
            "dtype": types_pb2.DataType.Name(info.dtype),
            "tensor_shape": {
                "dim": [{"size": str(dim.size), "name": dim.name} for dim in info.tensor_shape.dim],
                "unknown_rank": info.tensor_shape.unknown_rank,
            },
            "name": info.name,
        }
        for name, info in sorted(infos.items())
    }
