"""OpenAI, and every server that imitates it, on the `openai` package."""

from typing import Any

from mechanician.connectors.http.exchange import Exchange
from mechanician.connectors.http.hosted import HostedConnector
from mechanician.connectors.providers import PROVIDERS, Provider
from mechanician.messages import JsonObject, Request


class OpenAIChatConnector(HostedConnector):
    """Speaks Chat Completions to a base URL, and Responses to OpenAI itself.

    The defaults are OPENAI_MODEL_NAME, OPENAI_API_KEY and OPENAI_BASE_URL. `extra_body` is added
    to every request.
    """

    def __init__(
        self,
        model_name: str | None = None,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        extra_body: JsonObject | None = None,
        provider: Provider = PROVIDERS["openai"],
    ) -> None:
        super().__init__(provider, model_name, api_key, base_url, extra_body)

    def _exchange(self, request: Request) -> Exchange:
        # OpenAI's current models take tools only through Responses.
        if self.provider.name == "responses" or self.endpoint.host.endswith("api.openai.com"):
            from mechanician.connectors.responses import Responses

            return Responses(request, self.model_name, self.provider)
        from mechanician.connectors.chat_completions import ChatCompletions

        return ChatCompletions(request, self.model_name, self.provider)

    def _open_client(self) -> Any:
        import openai

        class Guest(openai.OpenAI):
            """Without the organisation, project and headers that OPENAI_ variables add."""

            @property
            def default_headers(self) -> dict[str, str | openai.Omit]:
                json = "application/json"
                return {"Accept": json, "Content-Type": json, "User-Agent": self.user_agent}

        endpoint = self.endpoint
        at_home = endpoint.is_configured and self.provider.url_variable == "OPENAI_BASE_URL"
        return (openai.OpenAI if at_home else Guest)(
            api_key=endpoint.key or "none",  # Given nothing, the SDK would take OPENAI_API_KEY.
            admin_api_key="",
            base_url=endpoint.url,
            max_retries=0,
            http_client=endpoint.http_client(),
        )
