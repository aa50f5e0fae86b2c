"""Response plugins: functions from keyword options to a ``Response``, found through entry points."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from nuosc_dnn.core.errors import InputError, invalid, unknown_name
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.response.model import Recipe, Response
from nuosc_dnn.response.recipes import arguments_of

GROUP = "nuosc_dnn.responses"
_PLAIN = (str, float, int, dict, date, type(None))

Plugin = Callable[..., Response]


def plugin_names() -> set[str]:
    return entry_points(group=GROUP).names


def plugin(name: str) -> Plugin:
    found = entry_points(group=GROUP, name=name)
    if not found:
        raise unknown_name("response plugin", name, plugin_names())
    if len(found) > 1:
        raise InputError(f"several packages register the plugin {name!r}: {', '.join(each.value for each in found)}")
    try:
        return found[name].load()
    except Exception as error:
        raise InputError(f"the plugin {name!r} ({found[name].value}) cannot be loaded: {error!r}") from error


def options_of(function: Plugin) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function, eval_str=True).parameters


def checked_options(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse unknown and missing options, and turn a config's plain values into the types that the plugin declares."""
    known = options_of(plugin(name))
    named = {key: each for key, each in known.items() if each.kind is not each.VAR_KEYWORD}
    for key in options:
        if key not in named and len(named) == len(known):
            raise InputError(
                f"plugin {name}: {unknown_name('option', key, named)}" if named else f"plugin {name} takes no options"
            )
    if missing := [key for key, each in named.items() if each.default is each.empty and key not in options]:
        raise InputError(f"plugin {name} needs the option {' and '.join(missing)}")
    return {
        key: _converted(name, named[key], value) if key in named and _is_plain(value) else value
        for key, value in options.items()
    }


def _is_plain(value: Any) -> bool:
    """Whether a config could hold the value. Objects from Python, such as events or a network, pass as they are."""
    return all(map(_is_plain, value)) if isinstance(value, list) else isinstance(value, _PLAIN)


def _converted(name: str, option: inspect.Parameter, value: Any) -> Any:
    if option.annotation is option.empty or value is option.default:
        return value
    fields: dict[str, Any] = {"value": (option.annotation, Field(alias=option.name))}
    checker: Any = create_model("Option", __config__=ConfigDict(arbitrary_types_allowed=True), **fields)
    try:
        converted = dict(checker.model_validate({option.name: value}))["value"]
        return list(converted) if isinstance(converted, Iterator) else converted  # pydantic checks lazily otherwise
    except ValidationError as error:
        raise invalid(f"plugin {name}", error) from None


def _recorded(value: Any) -> Any:
    """An option's value as a result records it. A file appears by its name alone, and any object by its type."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, list | tuple):
        return [_recorded(each) for each in value]
    if isinstance(value, dict):
        return {str(key): _recorded(each) for key, each in value.items()}
    if isinstance(value, Path) or (isinstance(value, str) and Path(value).is_absolute()):
        return Path(value).name
    return value if isinstance(value, str | float | int | None) else getattr(value, "__name__", type(value).__name__)


def response(name: str, /, **options: Any) -> Response:
    """Build a detector response, which says how true neutrino energies turn into reconstructed ones.

    Put it into an experiment with ``Experiment.with_response``, or give it to ``compare``.

    Args:
        name: The name of a plugin, such as ``gaussian``, ``calorimetric`` or ``dnn``. ``plugins()`` lists them all.
        options: The options of that plugin, which ``plugins()`` lists too.

    >>> import nuosc_dnn as nd
    >>> nd.response("gaussian", resolution=0.1)
    <Response for nue, nuebar, numu, numubar>
    """
    if options.get("compute") is not None:
        options["compute"] = Compute.of(options["compute"])
    made = plugin(name)(**checked_options(name, options))
    if not isinstance(made, Response):
        raise InputError(f"the plugin {name!r} returned {type(made).__name__}, and not a Response")
    recorded = {key: _recorded(value) for key, value in options.items() if key != "compute"}
    if not arguments_of(made):
        made = replace(made, recipe=Recipe(partial(_again, name), options, made.kernels))
    return replace(made, provenance=made.provenance.including(plugin=name, options=recorded))


def _again(name: str, /, compute: Compute | None, **options: Any) -> Response:
    return response(name, **options | ({"compute": compute} if "compute" in options_of(plugin(name)) else {}))


class PluginInfo(Record):
    name: str
    package: str
    summary: str
    options: list[str]


class Plugins(Result):
    """The installed response plugins, as ``plugins`` lists them.

    Attributes:
        plugins: The name, package, summary and options of each.
    """

    plugins: list[PluginInfo]

    def tables(self) -> list[Table]:
        lines = [
            f"{each.name} ({each.package})\n    {each.summary}\n    options: {', '.join(each.options) or 'none'}"
            for each in self.plugins
        ]
        return [Table("Response plugins", (), (), lines)]


def plugins() -> Plugins:
    """List the installed response plugins, whose names ``response`` takes, with their options.

    A plugin that cannot be loaded is listed with the reason.

    >>> import nuosc_dnn as nd
    >>> "gaussian" in [each.name for each in nd.plugins().plugins]
    True
    """
    found = []
    for entry in sorted(entry_points(group=GROUP), key=lambda each: each.name):
        try:
            function = plugin(entry.name)
            summary, options = (inspect.getdoc(function) or "").partition("\n")[0], list(options_of(function))
        except InputError as error:
            summary, options = str(error), []
        found.append(
            PluginInfo(name=entry.name, package=entry.dist.name if entry.dist else "", summary=summary, options=options)
        )
    return Plugins(plugins=found)
