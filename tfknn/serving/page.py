"""The page at the server's root, and the routes that its script calls."""

import asyncio
import base64
import io
import pathlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from tfknn import pictures
from tfknn.errors import InputError
from tfknn.serving import limits, tensors
from tfknn.serving.merging import Runner
from tfknn.serving.saved_model import DEFAULT_SIGNATURE, Arrays, Version
from tfknn.serving.store import Store

_STATIC = pathlib.Path(__file__).with_name("static")
_ONLY_THIS_SERVER = {"Content-Security-Policy": "default-src 'self'; img-src 'self' data:"}
_MOST_VOTES_SHOWN = 10
_MOST_NEIGHBORS_SHOWN = 30


class Page:
    """Lets a person try the current version on a drawing, a picture or a row of numbers."""

    def __init__(self, store: Store, runner: Runner, show_examples: bool) -> None:
        self._store = store
        self._runner = runner
        self._show_examples = show_examples
        # One at a time, since a small file can hold a very large picture.
        self._decoder = ThreadPoolExecutor(1, "tfknn-pictures")

    def routes(self) -> list[BaseRoute]:
        """The page, its files, and its data."""
        return [
            Route("/", self._index),
            Route("/page/model", self._model),
            Route("/page/picture", self._picture, methods=["POST"]),
            Route("/page/numbers", self._numbers, methods=["POST"]),
            Mount("/static", StaticFiles(directory=_STATIC)),
        ]

    async def _index(self, request: Request) -> Response:
        return FileResponse(_STATIC / "index.html", headers=_ONLY_THIS_SERVER)

    async def _model(self, request: Request) -> Response:
        version = self._store.current
        return JSONResponse(
            {
                "name": self._store.name,
                "version": version.number,
                "settings": version.settings or None,
                "input_shape": version.input_shape if version.settings else None,
            }
        )

    async def _picture(self, request: Request) -> Response:
        body, version = await limits.read_body(request), self._store.current
        loop = asyncio.get_running_loop()
        example = await loop.run_in_executor(self._decoder, _read_picture, body, version)
        return JSONResponse(await self._answer(example, version) | {"seen": _data_url(example)})

    async def _numbers(self, request: Request) -> Response:
        numbers = tensors.parse(await limits.read_body(request))
        example = tensors.to_array(numbers, "the row", np.dtype(np.float64))
        return JSONResponse(await self._answer(example, self._store.current))

    async def _answer(self, example: np.ndarray, version: Version) -> dict[str, Any]:
        if not version.settings:
            raise InputError("tfknn did not export this model; use the REST API")
        signature = version.signatures[DEFAULT_SIGNATURE]
        batch = example.astype(signature.input_dtypes["inputs"])[None]
        outputs = await self._runner.run(signature, {"inputs": batch})
        row = {name: array[0] for name, array in outputs.items()}
        may_show = self._show_examples or version.settings["public"]
        neighbors = _neighbors(row, version, may_show)
        return _prediction(row, version) | {"neighbors": neighbors, "examples_shown": may_show}


def _read_picture(body: bytes, version: Version) -> np.ndarray:
    convention = version.settings.get("convention")
    if convention is None:
        raise InputError("this model was not built from images; give it a row of numbers")
    image = pictures.open_picture(io.BytesIO(body))
    return pictures.to_example(image, version.input_shape, convention)


def _prediction(row: Arrays, version: Version) -> dict[str, Any]:
    if "value" in row:
        return {"prediction": _target_text(row["value"], version), "votes": []}
    shares, names = row["probabilities"], version.description["class_names"]
    leaders = np.argsort(-shares, kind="stable")[:_MOST_VOTES_SHOWN]
    votes = [{"name": names[i].decode(), "share": float(shares[i])} for i in leaders if shares[i]]
    return {"prediction": _target_text(row["label"], version), "votes": votes}


def _neighbors(row: Arrays, version: Version, may_show: bool) -> list[dict[str, Any]]:
    indices = row["neighbor_indices"][:_MOST_NEIGHBORS_SHOWN]
    neighbors: list[dict[str, Any]] = [
        {"index": int(index), "distance": f"{distance:,.6g}"}
        for index, distance in zip(indices, row["neighbor_distances"], strict=False)
    ]
    if may_show:
        labels = tf.gather(version.module.labels, indices).numpy()
        examples = tf.gather(version.module.examples, indices).numpy()
        for neighbor, label, example in zip(neighbors, labels, examples, strict=True):
            neighbor["name"] = _target_text(label, version)
            if version.settings["convention"]:
                neighbor["picture"] = _data_url(example.reshape(version.input_shape))
    return neighbors


def _target_text(target: Any, version: Version) -> str:
    """The name of a class, or a regressor's values."""
    if "classes" not in version.description:
        return ", ".join(f"{value:.6g}" for value in np.ravel(target))
    place = version.description["classes"].tolist().index(target)
    return version.description["class_names"][place].decode()


def _data_url(example: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(pictures.to_png(example)).decode()
