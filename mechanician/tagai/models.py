"""The connectors that a chat uses, and how much each may be sent."""

from mechanician.connectors import Connector, connect
from mechanician.sharing import hold, release
from mechanician.tagai.budget import Budget


class Models:
    def __init__(self) -> None:
        self._opened: dict[str, Connector] = {}
        self._in_use: dict[int, Connector] = {}
        self._overflowed: dict[str, Budget] = {}  # smaller budgets, learned from providers

    def get(self, spec: str | None, usual: Connector) -> Connector:
        connector = usual
        if spec and spec != usual.spec:
            connector = self._opened[spec] = self._opened.get(spec) or connect(spec)
        hold(connector, self)
        self._in_use[id(connector)] = connector
        return connector

    def budget(self, connector: Connector, context_tokens: int | None) -> Budget:
        budget = Budget(context_tokens or connector.context_tokens, connector.lists_tools)
        return min(budget, self._overflowed.get(connector.spec, budget), key=lambda b: b.context)

    def overflowed(self, connector: Connector, smaller: Budget) -> None:
        self._overflowed[connector.spec] = smaller

    def close(self) -> None:
        while self._in_use:
            _, connector = self._in_use.popitem()
            if release(connector, self):
                connector.close()
