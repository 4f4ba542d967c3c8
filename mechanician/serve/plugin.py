"""A service over HTTP on this machine, with an OpenAPI document and a plugin manifest."""

import json
import socket
from hmac import compare_digest
from importlib.metadata import version

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from mechanician.errors import InputError
from mechanician.messages import Json, JsonObject, ToolSpec
from mechanician.serve.service import Service
from mechanician.tools.openapi.document import MANIFEST_PATH

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 1_000_000
MAX_CONNECTIONS = 100


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from error


def serve_plugin(service: Service, listener: socket.socket, token: str | None) -> None:
    """Returns when the process is interrupted."""
    plugin = _Plugin(service, token)
    app = Starlette(
        routes=[
            Route(MANIFEST_PATH, plugin.manifest),
            Route("/openapi.json", plugin.document),
            Route("/tools/{name}", plugin.call, methods=["POST"]),
        ],
        exception_handlers={HTTPException: _refusal, ClientDisconnect: lambda *_: Response()},
        max_body_size=MAX_REQUEST_BYTES,
    )
    config = uvicorn.Config(
        app, log_level="warning", limit_concurrency=MAX_CONNECTIONS, timeout_graceful_shutdown=2
    )
    uvicorn.Server(config).run([listener])


class _Plugin:
    def __init__(self, service: Service, token: str | None) -> None:
        self._service, self._token = service, token

    async def manifest(self, request: Request) -> Response:
        bearer = {"type": "user_http", "authorization_type": "bearer"}
        return JSONResponse(
            {
                "schema_version": "v1",
                "name_for_human": "Mechanician",
                "name_for_model": "mechanician",
                "description_for_human": "Notepads and tools served by Mechanician.",
                "description_for_model": self._service.instructions,
                "auth": bearer if self._token else {"type": "none"},
                "api": {"type": "openapi", "url": f"{_own_origin(request)}/openapi.json"},
            }
        )

    async def document(self, request: Request) -> Response:
        about = {"title": "Mechanician", "description": self._service.instructions}
        components: JsonObject = {"schemas": {}}
        document: JsonObject = {
            "openapi": "3.1.0",
            "info": about | {"version": version("mechanician")},
            "servers": [{"url": _own_origin(request)}],
            "paths": {
                f"/tools/{spec.name}": {"post": _operation(spec, components["schemas"])}
                for spec in self._service.specs
            },
            "components": components,
        }
        if self._token:
            components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
            document["security"] = [{"bearer": []}]
        return JSONResponse(document)

    async def call(self, request: Request) -> Response:
        _own_origin(request)
        self._require_token(request)
        name = request.path_params["name"]
        if all(spec.name != name for spec in self._service.specs):
            raise HTTPException(404, "No such tool is served. /openapi.json lists those that are.")
        try:
            arguments = (await request.body()).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise HTTPException(400, "The body is not UTF-8. Send JSON in UTF-8.") from None
        result = await run_in_threadpool(self._service.call, name, arguments)
        if result.is_error:
            raise HTTPException(400, result.content)
        headers = {"X-Content-Type-Options": "nosniff"}
        return Response(result.content, headers=headers, media_type=_media_type(result.content))

    def _require_token(self, request: Request) -> None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and compare_digest(token.encode(), self._token.encode())
        ):
            detail = "Send the server's token as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _own_origin(request: Request) -> str:
    """Refuses what a web page sends, even under a name that its owner points at this machine."""
    host = request.headers.get("host", "").lower()
    name, _, port = host.partition(":")
    local = name in (HOST, "localhost") and (not port or port.isdecimal())
    origin = f"http://{host}"
    if not local or request.headers.get("origin", origin) != origin:
        raise HTTPException(403, f"Only programs on this machine are served. Use http://{HOST}.")
    return origin


def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


def _media_type(content: str) -> str:
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return "text/plain"
    return "application/json"


def _operation(spec: ToolSpec, schemas: JsonObject) -> JsonObject:
    operation: JsonObject = {
        "operationId": spec.name,
        "description": spec.description,
        "responses": {
            "200": {"description": "The tool's result, as JSON or text."},
            "400": {"description": "The call failed or was refused; `error` says why."},
        },
    }
    if spec.parameters.get("properties") or spec.parameters.get("additionalProperties"):
        home = f"#/components/schemas/{spec.name}"
        schemas[spec.name] = _moved(spec.parameters, home)
        content = {"application/json": {"schema": {"$ref": home}}}
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _moved(schema: Json, home: str) -> Json:
    """The schema with its references made right for its place in the document."""
    if isinstance(schema, list):
        return [_moved(each, home) for each in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {key: _moved(each, home) for key, each in schema.items()}
    if str(moved.get("$ref")).startswith("#"):
        moved["$ref"] = home + moved["$ref"][1:]
    return moved
