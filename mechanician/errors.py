"""Every error meant for a user. A message is one line that names the cause and the cure."""


class MechanicianError(Exception):
    """The root: the shell and the command line print these without a traceback."""


def explain(error: Exception) -> str:
    """One line for any error, ours or not."""
    if isinstance(error, MechanicianError):
        return str(error)
    return f"{type(error).__name__}: {error}. MECHANICIAN_DEBUG=1 shows a traceback."


class InputError(MechanicianError):
    """A setting, argument or file that cannot be used as it is."""


class DecodingWarning(UserWarning):
    """A file was read, but its encoding is a guess or some of its bytes are damaged."""


class ToolClashError(InputError):
    """Two different tools have one name."""


class StoreError(MechanicianError):
    """A notepad or the chat archive cannot be read or written."""


class ToolError(MechanicianError):
    """Raise this in a tool to tell the model, in plain words, what went wrong."""


class ModelError(MechanicianError):
    """A model gave no usable answer."""


class ModelBusyError(ModelError):
    """A passing fault, such as a rate limit or an overload. The loop waits and tries again."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RequestRejectedError(ModelError):
    """The provider objects to the request's content, so later turns leave this one out."""


class ContextOverflowError(RequestRejectedError):
    """The request is larger than the model's context. The loop trims and tries again."""


class IncompleteAnswerError(ModelError):
    """The answer was cut short; `text` holds the part that arrived."""

    def __init__(self, message: str, text: str) -> None:
        super().__init__(message)
        self.text = text


class MissingExtraError(MechanicianError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra. In a checkout of Mechanician, run: "
            f'pip install ".[{extra}]"'
        )
