"""Where each provider is, which variables configure it, and how it departs from its protocol."""

import os
import re
from typing import NamedTuple


class Provider(NamedTuple):
    name: str
    url: str = ""
    url_variable: str = ""
    key_variables: tuple[str, ...] = ()
    chosen_by: tuple[str, ...] = ()  # variables that make this the default provider
    model: str = ""
    model_variable: str = ""
    call_id: str = r"[!-~]{1,40}"  # what Chat Completions accepts as a call's id
    json_mode: bool = False  # every model takes {"type": "json_object"}


_OPENAI = Provider(
    "openai",
    url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variables=("OPENAI_API_KEY",),
    chosen_by=("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    model="gpt-6.2-sol",
    model_variable="OPENAI_MODEL_NAME",
)


def _preset(name: str, url: str, model: str, *other_keys: str) -> Provider:
    key = f"{name.upper()}_API_KEY"
    return Provider(name, url, f"{name.upper()}_BASE_URL", (key, *other_keys), (key,), model)


# In order of preference, when several keys are set.
PROVIDERS = {
    provider.name: provider
    for provider in (
        _OPENAI,
        _OPENAI._replace(name="responses", chosen_by=()),
        _preset(
            "anthropic", "https://api.anthropic.com", "claude-sonnet-5-6", "ANTHROPIC_AUTH_TOKEN"
        ),
        _preset(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "gemini-flash-latest",
            "GOOGLE_API_KEY",  # It also serves other Google products, so it chooses nothing.
        ),
        _preset("openrouter", "https://openrouter.ai/api/v1", "openrouter/auto"),
        _preset("mistral", "https://api.mistral.ai/v1", "mistral-medium-latest")._replace(
            call_id="[A-Za-z0-9]{9}", json_mode=True
        ),
        _preset("deepseek", "https://api.deepseek.com", "deepseek-flash")._replace(json_mode=True),
        Provider(
            "azure",
            url_variable="AZURE_OPENAI_ENDPOINT",
            key_variables=("AZURE_OPENAI_API_KEY",),
            chosen_by=("AZURE_OPENAI_API_KEY",),
            model_variable="AZURE_OPENAI_DEPLOYMENT",
        ),
        Provider(
            "ollama", "http://127.0.0.1:11434", "OLLAMA_HOST", ("OLLAMA_API_KEY",), json_mode=True
        ),
    )
}

# Input tokens that every model of a family takes. Too low trims early; too high costs a retry.
_CONTEXT_TOKENS = {
    r"gpt-3\.5": 16_000,
    r"gpt-4(-0\d+)?$": 8_000,
    r"gpt-[5-9](?!.*chat)": 272_000,
    r"gpt-4\.1|gemini-": 1_000_000,
    r"o[134]\b|claude-": 200_000,
}


def context_tokens(model: str) -> int | None:
    name = model.rpartition("/")[2].lower()
    return next((size for start, size in _CONTEXT_TOKENS.items() if re.match(start, name)), None)


def first_set(*variables: str) -> tuple[str, str]:
    """The first of these variables that is not blank, and its value; else two empty strings."""
    values = ((name, os.environ.get(name, "").strip()) for name in variables)
    return next((pair for pair in values if pair[1]), ("", ""))
