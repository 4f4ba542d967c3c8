"""Finds prompts by name. A file is read only when its prompt is wanted."""

from functools import cached_property
from pathlib import Path

from mechanician import files
from mechanician.errors import InputError
from mechanician.prompts.prompt import MAX_PROMPT_BYTES, Prompt, parse_prompt

SHIPPED = files.INSTRUCTIONS / "prompts"


class PromptLibrary:
    """The shipped prompts, and those in `folder`, which replace shipped ones of the same name."""

    def __init__(self, folder: Path | str | None = None) -> None:
        self._folder = folder
        self._parsed: dict[Path, Prompt] = {}

    @property
    def folder(self) -> Path:
        return Path(self._folder or files.config_dir() / "prompts")

    def __contains__(self, name: str) -> bool:
        """Letter case counts here, so that a hashtag like #brief stays plain text."""
        path = self._paths.get(name.casefold())
        return path is not None and path.stem == name

    def path(self, name: str) -> Path:
        if name.casefold() not in self._paths:
            from difflib import get_close_matches

            near = [
                self._paths[key].stem for key in get_close_matches(name.casefold(), self._paths)
            ]
            cure = f"Did you mean {' or '.join(near)}?" if near else "See: mechanician prompts list"
            raise InputError(f"There is no prompt named {name!r}. {cure}")
        return self._paths[name.casefold()]

    def get(self, name: str, kind: str | None = None) -> Prompt:
        path = self.path(name)
        if path not in self._parsed:
            text = files.read_text(path, MAX_PROMPT_BYTES)
            self._parsed[path] = parse_prompt(path.stem, text, path)
        prompt = self._parsed[path]
        if kind not in (None, prompt.kind):
            raise InputError(f"{prompt.name} is a {prompt.kind}, not a {kind}. Use {prompt.usage}")
        return prompt

    def names(self, kind: str | None = None) -> list[str]:
        return [each.name for each in self.read_all()[0] if kind in (None, each.kind)]

    def read_all(self) -> tuple[list[Prompt], list[InputError]]:
        """The prompts that can be read, and what is wrong with the others."""
        prompts, problems = [], []
        for name in sorted(self._paths):
            try:
                prompts.append(self.get(name))
            except InputError as error:
                problems.append(error)
        return prompts, problems

    def reload(self) -> None:
        self._parsed.clear()
        vars(self).pop("_paths", None)

    @cached_property
    def _paths(self) -> dict[str, Path]:
        found = (
            path for folder in (SHIPPED, self.folder) for path in folder.glob("[!.]*.[mM][dD]")
        )
        return {path.stem.casefold(): path for path in found}
