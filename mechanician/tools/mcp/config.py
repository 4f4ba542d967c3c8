"""An MCP server's entry, in the `mcpServers` form that most clients share."""

import os
import re
from dataclasses import dataclass, field

from mechanician import files
from mechanician.errors import InputError
from mechanician.messages import Json, JsonObject
from mechanician.secrets import MIN_SECRET_LENGTH, is_secret_name
from mechanician.settings import Settings
from mechanician.tools.remote import check_options

_OPTIONS = {
    **dict.fromkeys(("command", "cwd", "url", "type", "prefix"), (str,)),
    **dict.fromkeys(("args", "tools"), (list,)),
    **dict.fromkeys(("env", "headers"), (dict,)),
    "timeout": (int, float),
}
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_URL_SECRET = re.compile(r"://[^/:@\s]*:([^/@\s]+)@|[?&][\w-]*(?:key|token|secret)=([^&]+)", re.I)


@dataclass
class ServerConfig:
    command: str = ""
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    type: str = ""
    tools: list[str] = field(default_factory=list)
    prefix: str = ""
    timeout: float = 120
    secrets: set[str] = field(default_factory=set, repr=False)


def configured_servers(settings: Settings | None) -> JsonObject:
    """Each server's entry by name, from `mcp.json` and then the settings."""
    path = files.config_dir() / "mcp.json"
    match files.read_json(path) if path.exists() else {"mcpServers": {}}:
        case {"mcpServers": dict(servers)} | {"servers": dict(servers)}:
            return servers | (settings.mcp_servers if settings else {})
    raise InputError(f'{path} must look like {{"mcpServers": {{"NAME": {{...}}}}}}.')


def read_entry(entry: Json, source: str) -> ServerConfig:
    """Keys that only other clients know are ignored."""
    if not isinstance(entry, dict) or bool(entry.get("command")) == bool(entry.get("url")):
        raise InputError(f"{source} needs either a `command` or a `url`.")
    options: JsonObject = {k: v for k, v in entry.items() if k in _OPTIONS and v is not None}
    check_options(options, _OPTIONS, source)
    secrets: set[str] = set()

    def expand(value: Json, key: str, in_header: bool = False) -> Json:
        if isinstance(value, dict):
            return {name: expand(each, name, key == "headers") for name, each in value.items()}
        if isinstance(value, list):
            return [expand(each, key) for each in value]
        text = str(value).lower() if isinstance(value, bool) else str(value)
        text = _VARIABLE.sub(lambda match: variable(match[1], match[2], in_header), text)
        if is_secret_name(key):
            secrets.update([text.strip(), *text.split()[-1:]])  # the last word of "Bearer abc"
        secrets.update(*_URL_SECRET.findall(text))
        return text

    def variable(name: str, default: str | None, in_header: bool) -> str:
        if default is None and name not in os.environ:
            raise InputError(f"{source} uses ${{{name}}}, which is not set. Set that variable.")
        value = os.environ.get(name) or default or ""
        if in_header or is_secret_name(name):
            secrets.add(value.strip())
        return value

    config = ServerConfig(**{k: v if k == "timeout" else expand(v, k) for k, v in options.items()})
    config.secrets = {secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH}
    return config
