"""From a model's spec, such as "ollama:llama3.2", to its connector."""

from importlib import import_module

from mechanician.connectors.base import Connector
from mechanician.connectors.providers import PROVIDERS, first_set
from mechanician.errors import InputError

ENTRY_POINT_GROUP = "mechanician.connectors"

# Each class is in the module of its prefix's name, and takes what follows the colon.
_CLASSES = {
    "openai": "OpenAIChatConnector",
    "anthropic": "AnthropicConnector",
    "ollama": "OllamaConnector",
    "local": "LocalConnector",
}


def connect(spec: str | None = None) -> Connector:
    """The connector for a spec. Nothing is loaded or contacted until it is used."""
    spec = (spec or "").strip() or default_spec()[0]
    prefix, _, rest = spec.partition(":")
    prefix, name = prefix.strip().lower(), rest.strip() or None
    if prefix == "react":
        from mechanician.connectors.react import ReActConnector

        if name is None:
            raise InputError("react: needs a model to drive, as in react:ollama:NAME.")
        return ReActConnector(connect(name))
    if prefix in _CLASSES:
        module = import_module(f"mechanician.connectors.{prefix}")
        connector: Connector = getattr(module, _CLASSES[prefix])(name)
        return connector
    if prefix in PROVIDERS:
        from mechanician.connectors.openai import OpenAIChatConnector

        return OpenAIChatConnector(name, provider=PROVIDERS[prefix])
    return _installed(spec, prefix, name)


def default_spec() -> tuple[str, str]:
    """The spec in effect when none is given, and the variable that decides it, if any."""
    variable, spec = first_set("MECHANICIAN_MODEL")
    if spec:
        return spec, variable
    for provider in PROVIDERS.values():
        variable, value = first_set(*provider.chosen_by)
        if value:
            return provider.name, variable
    return "local", ""


def _installed(spec: str, prefix: str, name: str | None) -> Connector:
    from importlib.metadata import entry_points

    entries = {entry.name.lower(): entry for entry in entry_points(group=ENTRY_POINT_GROUP)}
    if prefix not in entries:
        known = ", ".join([*PROVIDERS, "local", "react", *entries])
        raise InputError(f"Unknown model {spec!r}. Write PROVIDER:NAME, with one of: {known}.")
    try:
        make = entries[prefix].load()
    except Exception as error:
        raise InputError(
            f"The connector {prefix!r} failed to load ({error}). Reinstall its package."
        ) from error
    connector: Connector = make(name)
    if connector.spec == Connector.spec:
        connector.spec = spec
    return connector
