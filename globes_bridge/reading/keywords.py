"""Which settings each kind of block takes, and of what shape and range."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

import numpy as np

from globes_bridge.reading import limits
from globes_bridge.reading.earth import RADIUS
from globes_bridge.reading.files import Place

# A conversion turns the items of a setting, which colons separate, into its value. If they do not fit, it raises a
# ValueError whose message says what the setting takes.
Conversion = Callable[[list[Any]], Any]
_HUGE = 1e100


class Text(str):
    """A string that was in quotes, as opposed to a #name."""


def _within(values: Any, low: float, high: float) -> None:
    outside = ~((np.asarray(values) >= low) & (np.asarray(values) <= high))
    if outside.any():
        bounds = f"from {low:g} to {high:g}" if high < _HUGE else f"that are finite and at least {low:g}"
        entry = f" (entry {outside.argmax() + 1})" if outside.ndim else ""
        raise ValueError(f"values {bounds}, not {np.ravel(values)[outside.argmax()]:g}{entry}")


def _only(items: list[Any], kind: type, description: str) -> Any:
    if len(items) != 1 or not isinstance(items[0], kind):
        raise ValueError(description)
    return items[0]


def _number(low: float = 0, high: float = _HUGE, kind: type = float) -> Conversion:
    def shape(items: list[Any]) -> Any:
        _within(value := _only(items, float, "one number"), low, high)
        return kind(value)

    return shape


def _list(low: float = 0, high: float = _HUGE, longest: int = limits.LIST_LENGTH) -> Conversion:
    def shape(items: list[Any]) -> Any:
        _within(values := _only(items, np.ndarray, "one list of numbers, such as {1, 2}"), low, high)
        if len(values) > longest:
            raise ValueError(f"a list up to the limit of {longest:,} entries, not {len(values):,}")
        return values

    return shape


def _text(items: list[Any]) -> str:
    return str(_only(items, Text, "one string in double quotes"))


def _pair(items: list[Any]) -> tuple[float, ...]:
    if len(items) != 2 or not all(isinstance(item, float) for item in items):
        raise ValueError("two numbers with a colon between them")
    _within(items[0], 0, _HUGE)
    _within(items[1], -_HUGE, _HUGE)
    return tuple(items)


def _resolution_function(items: list[Any]) -> str:
    if (name := _only(items, str, "#standard or #inverse_beta")) not in ("#standard", "#inverse_beta"):
        raise ValueError(f"#standard or #inverse_beta, not {name}")
    return name


def _rows(items: list[Any]) -> list[Any]:
    if not all(isinstance(item, np.ndarray) for item in items):
        raise ValueError("lists of numbers with colons between them")
    return items


def _name_lists(items: list[Any]) -> list[tuple[str, ...]]:
    if not all(isinstance(item, tuple) or (isinstance(item, np.ndarray) and not item.size) for item in items):
        raise ValueError("lists of sys() names with colons between them, such as {#a, #b} : {}")
    return [tuple(item) for item in items]


def _terms(items: list[Any]) -> list[Any]:
    if not all(isinstance(item, list) and isinstance(item[0], float) for item in items):
        raise ValueError("terms with colons between them, such as 0.9@#a : 0.1@#b")
    _within([coefficient for coefficient, _ in items], 0, _HUGE)
    return items


_SOURCE = {"@flux_file": _text, "@builtin": _number(1, 4, int)} | dict.fromkeys(
    ["@time", "@power", "@norm", "@stored_muons", "@parent_energy", "@gamma", "@end_point"], _number()
)
_ANYWHERE = {"$version": _text, "$citation": _text, "$oscillation_engine": _text}
SETTINGS: dict[str, dict[str, Conversion]] = {
    "": {
        **dict.fromkeys(["$target_mass", "$emin", "$emax", "$sampling_min", "$sampling_max"], _number()),
        **dict.fromkeys(["$bins", "$sampling_points"], _number(1, limits.COUNTED_BINS, int)),
        **dict.fromkeys(["$binsize", "$sampling_stepsize"], _list(longest=limits.LISTED_BINS)),
        "$baseline": _number(0, 2 * RADIUS),
        "$profiletype": _number(1, 3, int),
        "$densitysteps": _number(1, limits.LAYERS, int),
        "$densitytab": _list(longest=limits.LAYERS),
        "$lengthtab": _list(0, 2 * RADIUS, limits.LAYERS),
        "$filter_state": _number(0, 1, int),
        "$filter_value": _number(),
    },
    "flux": _SOURCE,
    "nuflux": _SOURCE,
    "cross": {"@cross_file": _text},
    "energy": {
        "@type": _number(1, 2, int),
        "@sigma_e": _list(),
        "@sigma_function": _resolution_function,
        "@energy": _rows,
    },
    "channel": {
        "@channel": tuple,
        **{f"@{when}_smearing_{what}": _list() for when in ("pre", "post") for what in ("efficiencies", "background")},
    },
    "sys": {"@error": _number(), "@systype": _number(0, 1, int), "@energy_list": _list(), "@error_list": _list()},
    "rule": {
        **dict.fromkeys(["@signal", "@background"], _terms),
        **dict.fromkeys(["@signalerror", "@backgrounderror", "@backgroundcenter", "@energy_window"], _pair),
        **dict.fromkeys(["@errordim_sys_on", "@errordim_sys_off"], _number(0, 20, int)),
        **dict.fromkeys(["@sys_on_function", "@sys_off_function"], _text),
        **dict.fromkeys(["@sys_on_errors", "@sys_off_errors"], _list()),
        **{f"@sys_{state}_multiex_errors_{part}": _name_lists for state in ("on", "off") for part in ("sig", "bg")},
        "@data": _list(),
        "@data_flag": _number(0, 1, int),
    },
}
_SYNONYMS = {"@stored_ions": "@stored_muons", "$parent_energy": "$emax"}


def checked(kind: str, keyword: str, items: list[Any], place: Place) -> tuple[str, Any]:
    """Check a setting, and give its usual name and its value. ``kind`` is that of its block, or empty outside any."""
    shapes = SETTINGS[kind] | _ANYWHERE
    name = _SYNONYMS.get(keyword, keyword)
    if name not in shapes and name.removesuffix("s") in shapes:
        name = name.removesuffix("s")
        place.warn(f"reading {keyword} as {name}, as GLoBES does")
    if name not in shapes:
        if homes := [f"in {home}()" if home else "outside all blocks" for home in SETTINGS if name in SETTINGS[home]]:
            raise place.error(f"{keyword} belongs {' or '.join(homes)}")
        nearest = get_close_matches(keyword.lower(), shapes, n=1, cutoff=0.8)
        hint = f"Did you mean {nearest[0]}?" if nearest else "It may belong to a modified GLoBES."
        raise place.error(f"unknown keyword {keyword}: the AEDL of GLoBES 3.2.18 does not have it. {hint}")
    try:
        return name, shapes[name](items)
    except ValueError as error:
        raise place.error(f"{keyword} takes {error}") from None
