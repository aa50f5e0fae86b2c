"""The settings of each kind of block, as pairs of a keyword and its text."""

from collections.abc import Callable, Iterator

import numpy as np

from globes_bridge.model import Channel, Detector, Flux, Rule, Systematic, Term
from globes_bridge.reading.limits import COUNTED_BINS
from globes_bridge.writing.text import checked, number, numbers, quoted

Settings = Iterator[tuple[str, str]]


def detector_settings(detector: Detector) -> Settings:
    """Give every setting of a detector, even those at their default.

    A #DETECTOR# section inherits whatever it does not state, and GLoBES garbles an inherited $densitytab.
    """
    yield "$target_mass", number(detector.target_mass)
    yield "$profiletype", "3"
    yield "$densitysteps", str(len(detector.lengths))
    yield "$lengthtab", numbers(detector.lengths, "the layers' lengths")
    yield "$densitytab", numbers(detector.densities, "the densities")
    yield "$filter_state", str(int(detector.filter_width > 0))
    yield "$filter_value", number(detector.filter_width)
    yield from zip(("$emin", "$emax"), map(number, detector.energy_range), strict=True)
    yield from zip(("$sampling_min", "$sampling_max"), map(number, detector.sampling_edges[[0, -1]]), strict=True)
    for counter, keyword, widths in (
        ("$bins", "$binsize", np.diff(detector.bin_edges)),
        ("$sampling_points", "$sampling_stepsize", detector.sampling_steps),
    ):
        if len(widths) <= COUNTED_BINS:
            yield counter, str(len(widths))
        yield keyword, numbers(widths, keyword)


def flux_settings(flux: Flux, file: str) -> Settings:
    yield "@flux_file", quoted(file)
    for keyword, value in (("@time", flux.time), ("@power", flux.power), ("@norm", flux.norm)):
        if value is not None:
            yield keyword, number(checked([value], f"{keyword} of flux {flux.name!r}")[0])


def systematic_settings(systematic: Systematic) -> Settings:
    errors = numbers(systematic.errors, f"the error of {systematic.name!r}")
    if systematic.is_energy_scale:
        yield "@systype", "1"
    if systematic.energies:
        yield "@energy_list", numbers(systematic.energies, f"the energies of {systematic.name!r}")
        yield "@error_list", errors
    else:
        yield "@error", errors.strip("{}")


def channel_settings(channel: Channel, flux: str, cross_section: str, smearing: str, in_full: bool) -> Settings:
    """Give the settings of a channel.

    A channel that is defined a second time keeps its earlier lists. So ``in_full`` also states those at their default.
    """
    initial, final = (
        ("" if channel.oscillates else "NOSC_") + "emt"[each] for each in (channel.initial, channel.final)
    )
    yield (
        "@channel",
        f"#{flux} : {'+' if channel.sign > 0 else '-'} : {initial} : {final} : #{cross_section} : #{smearing}",
    )
    for keyword, values, default in (
        ("@pre_smearing_efficiencies", channel.pre_efficiency, 1),
        ("@pre_smearing_background", channel.pre_background, 0),
        ("@post_smearing_efficiencies", channel.post_efficiency, 1),
        ("@post_smearing_background", channel.post_background, 0),
    ):
        if in_full or (values != default).any():
            yield keyword, numbers(values, f"{keyword} of channel {channel.name!r}")


def rule_settings(rule: Rule, detector: Detector, name: Callable[[Channel | Systematic], str]) -> Settings:
    functions = {"on": rule.chi_on, "off": rule.chi_off}
    for keyword, part, given in (("@signal", "sig", rule.signal), ("@background", "bg", rule.background)):
        terms = given or (Term(0.0, detector.channels[0]),)  # GLoBES does not accept an empty sum
        checked([term.coefficient for term in terms], f"the coefficients of rule {rule.name!r}")
        yield keyword, " : ".join(f"{number(abs(term.coefficient))}@#{name(term.channel)}" for term in terms)
        for state in (state for state, function in functions.items() if function.name == "chiMultiExp"):
            lists = (", ".join(f"#{name(each)}" for each in getattr(term, f"systematics_{state}")) for term in terms)
            yield f"@sys_{state}_multiex_errors_{part}", " : ".join(f"{{{each}}}" for each in lists)
    for state, function in functions.items():
        yield f"@sys_{state}_function", quoted(function.name)
        if function.errors:
            yield f"@sys_{state}_errors", numbers(function.errors, f"the errors of rule {rule.name!r}")
    yield "@energy_window", " : ".join(number(detector.bin_edges[end]) for end in rule.window)
    if rule.background_center != (1.0, 0.0):
        yield "@backgroundcenter", " : ".join(map(number, rule.background_center))
    if rule.data is not None:
        yield "@data_flag", "1"
        yield "@data", numbers(rule.data, f"the data of rule {rule.name!r}")
