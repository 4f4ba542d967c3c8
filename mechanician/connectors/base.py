"""What a connector is: a request in, events out. It keeps no history and runs no tool."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from mechanician.events import Progress
from mechanician.messages import Reply, Request


class Connector(ABC):
    spec: str = "custom"  # what `connect` takes to make this again, such as "openai:NAME"
    context_tokens: int = 128_000
    lists_tools = True  # every request carries the tools' schemas and guidance, at a cost
    banner: str = ""  # a line for the shell to show about this model

    @abstractmethod
    def stream(self, request: Request) -> Iterator[Progress | Reply]:
        """Yield progress, then one `Reply`. Raise a `ModelError` for a fault; never retry."""

    def warm_up(self) -> None:  # noqa: B027
        """Do slow set-up early. Runs in a background thread, perhaps during `stream`."""

    def prime(self, request: Request) -> None:  # noqa: B027
        """After `warm_up`, prepare for requests with these instructions and tools."""

    def pending_download(self) -> str | None:
        """What first use would download, with its size, so that a terminal can ask first."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release whatever the connector holds."""
