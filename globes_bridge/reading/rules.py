"""Rules: their terms, χ² functions, systematics, windows and data."""

from collections.abc import Callable, Mapping

import numpy as np

from globes_bridge.model import CHI_ERROR_COUNTS, Array, Channel, ChiFunction, Rule, Systematic, Term
from globes_bridge.reading.blocks import Block, DetectorSection

_ERRORDIM = {
    0: "chiSpectrumTilt",
    2: "chiNoSysSpectrum",
    4: "chiTotalRatesTilt",
    7: "chiSpectrumOnly",
    8: "chiNoSysTotalRates",
    9: "chiSpectrumCalib",
}


def systematic(block: Block, name: str) -> Systematic:
    is_energy_scale = block.get("@systype") == 1
    if "@energy_list" not in block and "@error_list" not in block:
        return Systematic(name, (block["@error"],), is_energy_scale=is_energy_scale)
    energies = block["@energy_list"]
    if "@error" in block or is_energy_scale:
        raise block.place.error(f"{block} has an @energy_list, which goes with neither @error nor @systype = 1")
    if len(energies) < 2 or not (np.diff(energies) > 0).all():
        raise block.places["@energy_list"].error("@energy_list needs two or more rising energies")
    return Systematic(
        name, tuple(block.sized("@error_list", len(energies), "energy").tolist()), tuple(energies.tolist())
    )


def _function_name(block: Block, state: str) -> str:
    function, errordim = f"@sys_{state}_function", f"@errordim_sys_{state}"
    if function in block or errordim not in block:
        return block[function]
    if block[errordim] not in _ERRORDIM:
        raise block.places[errordim].error(f"{errordim} must be one of {', '.join(map(str, _ERRORDIM))}")
    return _ERRORDIM[block[errordim]]


def _function(block: Block, state: str, default_errors: list[float]) -> ChiFunction:
    """The rule's χ² function for systematics on or off, which ``state`` says.

    ``default_errors`` are the four of @signalerror and @backgrounderror. The list of errors of a built-in function
    replaces them in place.
    """
    name, keyword = _function_name(block, state), f"@sys_{state}_errors"
    count = CHI_ERROR_COUNTS.get(name)
    if count is None:
        return ChiFunction(name, tuple(map(float, block.get(keyword, ()))))
    if keyword in block:
        if np.count_nonzero(block[keyword]) != count or not block[keyword][:count].all():
            raise block.places[keyword].error(f"{name} takes {count} errors above zero in {keyword}")
        default_errors[:count] = block[keyword][:count].tolist()
    if not all(error > 0 for error in default_errors[:count]):
        raise block.place.error(
            f"{name} in {block} needs errors above zero: give {keyword}, or @signalerror and @backgrounderror"
        )
    return ChiFunction(name, tuple(default_errors[:count]))


def _window(block: Block, section: DetectorSection, bin_centers: Array) -> tuple[int, int]:
    """The range of the bins whose centres lie strictly inside the rule's energy window."""
    emin, emax = section.settings["$emin"], section.settings["$emax"]
    low, high = block.get("@energy_window", (emin, emax))
    low, high = sorted((max(low, emin), min(high, emax)))
    first = int(np.searchsorted(bin_centers, low, side="right"))
    end = max(first, int(np.searchsorted(bin_centers, high, side="left")))
    if first == end:
        block.place.warn(f"no bin has its centre in the energy window of {block}, so it adds nothing to a fit")
    return first, end


def rule(
    block: Block,
    section: DetectorSection,
    bin_centers: Array,
    channels: Mapping[str, Channel],
    systematic_of: Callable[[Block], Systematic],
) -> Rule:
    default_errors = [*block.get("@signalerror", (0, 0)), *block.get("@backgrounderror", (0, 0))]
    functions = {state: _function(block, state, default_errors) for state in ("on", "off")}

    def systematics(state: str, part: str, count: int) -> list[tuple[Systematic, ...]]:
        keyword = f"@sys_{state}_multiex_errors_{part}"
        if functions[state].name != "chiMultiExp":
            if keyword in block:
                raise block.places[keyword].error(f'{keyword} needs @sys_{state}_function = "chiMultiExp"')
            return [()] * count
        return [
            tuple(systematic_of(section.named(name, block.places[keyword], "sys")) for name in names)
            for names in block.sized(keyword, count, "term")
        ]

    def terms(keyword: str, part: str) -> tuple[Term, ...]:
        given = block[keyword]
        lists = zip(given, systematics("on", part, len(given)), systematics("off", part, len(given)), strict=True)
        return tuple(
            Term(coefficient, channels[section.named(name, block.places[keyword], "channel").name], on, off)
            for (coefficient, name), on, off in lists
        )

    return Rule(
        name=block.name[1:],
        signal=terms("@signal", "sig"),
        background=terms("@background", "bg"),
        chi_on=functions["on"],
        chi_off=functions["off"],
        window=_window(block, section, bin_centers),
        background_center=block.get("@backgroundcenter", (1.0, 0.0)),
        data=block.sized("@data", len(bin_centers), "bin", surplus_allowed=True) if block.get("@data_flag") else None,
    )
