"""The routes of TensorFlow Serving's REST API."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from tfknn.errors import InputError
from tfknn.serving import limits, protocol
from tfknn.serving.batching import Scheduler
from tfknn.serving.repository import Repository
from tfknn.serving.version import Version
from tfknn.serving.workers import Workers

# JSON up to these sizes is read or written on the event loop, which takes a few milliseconds.
_SMALL_BODY_BYTES = 2**20
_SMALL_ANSWER_VALUES = 2**16


class Api:
    """Status, metadata and predict, for the current version of a model or a numbered one."""

    def __init__(self, repository: Repository, scheduler: Scheduler, workers: Workers) -> None:
        self._repository = repository
        self._scheduler = scheduler
        self._loader = workers.pool("loader")
        self._json = workers.pool("json")

    def routes(self) -> list[BaseRoute]:
        """The routes, with the busiest first."""
        bases = ["/v1/models/{name}", "/v1/models/{name}/versions/{version}"]
        return [
            *(Route(base + ":predict", self._predict, methods=["POST"]) for base in bases),
            *(Route(base + "/metadata", self._metadata) for base in bases),
            *(Route(base, self._status) for base in bases),
        ]

    async def _predict(self, request: Request) -> Response:
        body = await limits.read_body(request)
        version = await self._version(request)
        if len(body) <= _SMALL_BODY_BYTES:
            call = protocol.read_request(body, version.signatures)
        else:
            call = await self._json.run(protocol.read_request, body, version.signatures)
        limits.reserve_output(request, call.signature.output_values(call.inputs))
        outputs = await self._scheduler.run(call.signature, call.inputs)
        if sum(array.size for array in outputs.values()) <= _SMALL_ANSWER_VALUES:
            answer = protocol.write_response(outputs, call.rows)
        else:
            answer = await self._json.run(protocol.write_response, outputs, call.rows)
        return Response(answer, media_type="application/json")

    async def _metadata(self, request: Request) -> Response:
        return JSONResponse(protocol.metadata(self._repository.name, await self._version(request)))

    async def _status(self, request: Request) -> Response:
        if request.scope["path"].endswith(":predict"):
            raise HTTPException(405)
        version = await self._version(request)
        versions = [version] if "version" in request.path_params else self._repository.loaded()
        return JSONResponse(protocol.status(versions))

    async def _version(self, request: Request) -> Version:
        repository = self._repository
        name, wanted = request.path_params["name"], request.path_params.get("version")
        if name != repository.name:
            raise HTTPException(
                404, f"Servable not found for request: {name}; this server has {repository.name}"
            )
        if wanted is None:
            return repository.current
        if not (wanted.isdecimal() and len(wanted) < 20):
            raise InputError(f"the version must be a whole number; got {wanted}")
        loaded = {version.number: version for version in repository.loaded()}
        version = loaded.get(int(wanted)) or await self._loader.run(repository.load, int(wanted))
        if version is None:
            raise HTTPException(404, f"Servable not found for request: Specific({name}, {wanted})")
        return version
