import json
from pathlib import Path

import pytest
from support.api_server import ApiServer

from mechanician.tools.openapi import OpenAPIAITools


@pytest.fixture
def api():
    with ApiServer() as server:
        yield server


@pytest.fixture
def elsewhere():
    with ApiServer() as server:
        yield server


@pytest.fixture
def document(api):
    """Writes api.json, with one operation called `op`, and returns its path."""

    def write(path="/x", method="get", root=(), **operation):
        paths = {path: {method: {"operationId": "op", **operation}}}
        content = {"openapi": "3.1.0", "servers": [{"url": api.url}], "paths": paths, **dict(root)}
        Path("api.json").write_text(json.dumps(content))
        return Path("api.json")

    return write


@pytest.fixture
def operation(document):
    def load(*arguments, options=(), **parts):
        return OpenAPIAITools(document(*arguments, **parts), **dict(options)).get_tools()[0]

    return load
