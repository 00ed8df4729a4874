"""The page at the server's root, and the routes that its scripts call."""

import io
import pathlib
import weakref
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from tfknn.errors import InputError
from tfknn.serving import limits, tensors
from tfknn.serving.batching import Scheduler
from tfknn.serving.page.view import Query, View
from tfknn.serving.repository import Repository
from tfknn.serving.version import Version
from tfknn.serving.workers import Workers

_STATIC = pathlib.Path(__file__).parents[1] / "static"
_ONLY_THIS_SERVER = {"Content-Security-Policy": "default-src 'self'; img-src 'self' data:"}
_NOT_CACHED = {"Cache-Control": "no-store"}


class Page:
    """Lets a person try the current version on a drawing, a picture or a row of a table."""

    def __init__(
        self, repository: Repository, scheduler: Scheduler, workers: Workers, show_examples: bool
    ) -> None:
        self._repository = repository
        self._scheduler = scheduler
        self._show_examples = show_examples
        self._views: weakref.WeakKeyDictionary[Version, View] = weakref.WeakKeyDictionary()
        self._worker = workers.pool("page")
        # One at a time, since a small file can hold a very large picture.
        self._decoder = workers.pool("pictures")

    def routes(self) -> list[BaseRoute]:
        """The page, its files, and its data."""
        return [
            Route("/", self._index),
            Route("/page/model", self._model),
            Route("/page/categories", self._categories),
            Route("/page/picture", self._picture, methods=["POST"]),
            Route("/page/row", self._row, methods=["POST"]),
            Mount("/static", StaticFiles(directory=_STATIC)),
        ]

    async def _index(self, request: Request) -> Response:
        return FileResponse(_STATIC / "index.html", headers=_ONLY_THIS_SERVER)

    async def _model(self, request: Request) -> Response:
        version = self._repository.current
        body: dict[str, Any] = {"key": version.key}
        if request.query_params.get("shown") != version.key:
            body |= (await self._view(version)).describe() if version.model else {"facts": []}
            body["facts"].insert(0, f"version {version.number}")
            body["name"] = self._repository.name
        return JSONResponse(body, headers=_NOT_CACHED)

    async def _categories(self, request: Request) -> Response:
        view, asked = await self._view(self._repository.current), request.query_params
        found = await self._worker.run(
            view.form.suggestions, asked.get("column", ""), asked.get("typed", "")
        )
        return JSONResponse({"categories": found}, headers=_NOT_CACHED)

    async def _picture(self, request: Request) -> Response:
        file = io.BytesIO(await limits.read_body(request))
        view = await self._view(self._repository.current)
        with_preview = "preview" in request.query_params
        query = await self._decoder.run(view.read_picture, file, with_preview)
        return await self._answer(view, query)

    async def _row(self, request: Request) -> Response:
        typed = tensors.parse(await limits.read_body(request))
        view = await self._view(self._repository.current)
        return await self._answer(view, await self._worker.run(view.read_row, typed))

    async def _answer(self, view: View, query: Query) -> Response:
        outputs = await self._scheduler.run(query.signature, query.inputs)
        return JSONResponse(await self._worker.run(view.answer, query, outputs))

    async def _view(self, version: Version) -> View:
        if version.model is None:
            raise InputError("tfknn did not export this model; use the REST API")
        if version not in self._views:
            self._views[version] = await self._worker.run(
                View, version.model, version.signatures, self._show_examples
            )
        return self._views[version]
