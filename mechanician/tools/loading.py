"""From a `--tools` value to tool sets."""

import inspect
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from mechanician.ambient import ambient
from mechanician.errors import InputError
from mechanician.settings import Settings
from mechanician.tools.base import AITools, FunctionTools
from mechanician.tools.functions import is_marked

ENTRY_POINT_GROUP = "mechanician.tools"
BUILT_IN = ("weather",)

_FILE = re.compile(r"(.+\.py)(?::([\w.]+))?", re.IGNORECASE)
_MODULE = re.compile(r"(\w[\w.]*):([\w.]+)")


def load_tools(spec: str, settings: Settings | None = None, reload: bool = False) -> list[AITools]:
    """The sets that a spec names. They share one `tool_spec`, which works from any folder."""
    settings = settings or Settings()
    kind, _, target = spec.partition(":")
    tool_sets: list[AITools]
    if spec == "weather":
        from mechanician.tools.weather import MiddleEarthWeatherAITools

        tool_sets = [MiddleEarthWeatherAITools()]
    elif kind == "mcp":
        from mechanician.tools.mcp import load_mcp

        tool_sets = [load_mcp(target, settings)]
    elif kind == "openapi":
        from mechanician.tools.openapi import load_openapi, split_target

        name, *options = split_target(target)
        if name and "://" not in name and name not in settings.openapi:
            target = ",".join([str(_absolute(name, spec, settings)), *options])
        spec, tool_sets = f"openapi:{target}", [load_openapi(target, settings)]
    else:
        spec, tool_sets = _load_python(spec, settings, reload)
    for tool_set in tool_sets:
        tool_set.tool_spec = spec
    return tool_sets


def installed_tools() -> dict[str, str]:
    """Each entry point's name and its `module:name`."""
    from importlib.metadata import entry_points

    return {each.name: each.value for each in entry_points(group=ENTRY_POINT_GROUP)}


def _load_python(spec: str, settings: Settings, reload: bool) -> tuple[str, list[AITools]]:
    from mechanician.tools import importing

    if reload:
        importing.forget_edited_modules()
    if match := _FILE.fullmatch(spec):
        path, name = _absolute(match[1], spec, settings), match[2] or ""
    else:
        target = spec if _MODULE.fullmatch(spec) else _entry_point(spec)
        module_name, _, name = target.partition(":")
        if importing.is_installed(module_name.partition(".")[0]):
            with importing.user_code(spec):
                return spec, _tool_sets(import_module(module_name), name, spec)
        path = _local_module(module_name, name)
    with importing.user_code(spec):
        tool_sets = _tool_sets(importing.import_file(path), name, spec)
    return f"{path}:{name}".removesuffix(":"), tool_sets


def _absolute(path: str, spec: str, settings: Settings) -> Path:
    """A path in a settings file is relative to that file, wherever the command runs."""
    origin = settings.origins.get("tools") if spec in settings.tools else None
    return ((Path(origin).parent if origin else Path()) / Path(path).expanduser()).resolve()


def _entry_point(name: str) -> str:
    installed = installed_tools()
    for offered, target in installed.items():
        if offered.lower().replace("_", "-") == name.lower().replace("_", "-"):
            return target
    raise InputError(
        f"No tools are called {name!r}. Use {', '.join([*BUILT_IN, *sorted(installed)])}, "
        "FILE.py, MODULE:NAME, openapi:PATH_OR_URL or mcp:NAME."
    )


def _local_module(module_name: str, name: str) -> Path:
    """The file, in a trusted working folder, of a module that is not installed."""
    stem = module_name.replace(".", "/")
    path = next(filter(Path.is_file, [Path(f"{stem}.py"), Path(stem, "__init__.py")]), None)
    missing = f"No module named {module_name!r} is installed"
    if not path:
        raise InputError(f"{missing}. Install it beside Mechanician, or name a file.")
    if not ambient().folder_trusted:
        raise InputError(f"{missing}, and this folder is not trusted. Name the file: {path}:{name}")
    return path.resolve()


def _tool_sets(module: ModuleType, name: str, spec: str) -> list[AITools]:
    found: Any = module
    for part in filter(None, name.split(".")):
        owner = found
        if not hasattr(owner, part):
            public = ", ".join(list(_own_members(module))[:20]) or "nothing public"
            raise InputError(f"Cannot load {spec}: there is no {part!r}. The module has {public}.")
        found = getattr(owner, part)
        if inspect.isclass(owner) and inspect.isfunction(inspect.getattr_static(owner, part, None)):
            found = getattr(_instance(owner, spec), part)
    if isinstance(found, ModuleType):
        return _module_tool_sets(found, spec)
    if inspect.isclass(found):
        found = _instance(found, spec)
    elif callable(found) and not isinstance(found, AITools):
        return [FunctionTools(**{name.rpartition(".")[2]: found})]
    return [found if isinstance(found, AITools) else _object_tools(found, spec)]


def _module_tool_sets(module: ModuleType, spec: str) -> list[AITools]:
    """What is written as a tool or, failing that, every public function."""
    public = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    own = _own_members(module)
    tool_sets = list({id(v): v for v in public.values() if isinstance(v, AITools)}.values())
    classes = [v for v in own.values() if inspect.isclass(v) and issubclass(v, AITools)]
    extended = {base for each in classes for base in each.__mro__[1:]} | set(map(type, tool_sets))
    tool_sets += [_instance(each, spec) for each in dict.fromkeys(classes) if each not in extended]
    functions = {name: value for name, value in public.items() if is_marked(value)}
    if not functions and not tool_sets:
        functions = {n: v for n, v in own.items() if inspect.isroutine(v) and n != "main"}
    if not functions and not tool_sets:
        raise InputError(
            f"{spec} has no public function and no AITools. Add one, or name a class: {spec}:NAME"
        )
    return [*tool_sets, FunctionTools(**functions)] if functions else tool_sets


def _own_members(module: ModuleType) -> dict[str, Any]:
    if hasattr(module, "__all__"):
        return {name: getattr(module, name) for name in module.__all__}
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    }


def _object_tools(instance: object, spec: str) -> AITools:
    """An ordinary object's marked methods or, failing that, its public ones."""
    from functools import cached_property

    methods: dict[str, Callable[..., object]] = {
        name: getattr(instance, name)
        for name, member in inspect.getmembers_static(type(instance))
        if not name.startswith("_")
        and inspect.isroutine(member)
        and not isinstance(member, cached_property)
    }
    if not methods or type(instance).__module__ == "builtins":
        raise InputError(f"{spec} is not a function, an AITools or a class with public methods.")
    return FunctionTools(**{n: m for n, m in methods.items() if is_marked(m)} or methods)


def _instance(cls: type, spec: str) -> Any:
    try:
        inspect.signature(cls).bind()
    except TypeError as error:
        raise InputError(
            f"Cannot load {spec}: {cls.__name__}() is {error}. "
            f"Write `tools = {cls.__name__}(...)` in a file, and use FILE.py:tools."
        ) from error
    except ValueError:
        pass  # A class written in C has no signature to check.
    return cls()
