"""Turning an AEDL definition into the datasets of our statistical model."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from globes_bridge import model as aedl
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.experiment.dataset import Beam, Channel, Dataset, Migration, Modifier, Process, Sample, Statistic
from nuosc_dnn.oscillation.cells import Trajectory, TrueCells

# AEDL does not say which cross sections are those of neutral currents, so we tell them by their names.
_NEUTRAL_CURRENT = re.compile(r"NC|(?<![a-z])nc(?![a-z])|[Nn]eutral")

# AEDL gives @power no unit. These are the MW for each unit of it in published definitions that state theirs, known by
# the SHA-256 of their neutrino-mode flux: the DUNE TDR (arXiv:2103.04797) and the DUNE CDR (arXiv:1606.09550).
_MEGAWATTS = {
    "0dd2eb8132eff8ea7d4bceaa1255a96bc95470262787d0b25e97ff8a21371500": 1.2 / 11.0,
    "960ca165184b9cab741dc9c97767ae9556d33d44ff0a35a7731e02129d7b4c1e": 1.07 / 14.7,
}


def running(flux: aedl.Flux) -> float:
    return flux.time * (1.0 if flux.power is None else flux.power)


def megawatts(provenance: Provenance) -> float | None:
    """The MW for each unit of @power, if the files that were read are those of a published definition."""
    return next((_MEGAWATTS[digest] for digest in provenance.inputs.values() if digest in _MEGAWATTS), None)


def exposure_of(definition: aedl.Definition, megawatts: float | None) -> float | None:
    """Mass × power × time in kt·MW·yr, summed over the beams of the far detector's signal."""
    far = max(definition.detectors, key=lambda detector: detector.baseline)
    fluxes = {term.channel.flux for rule in far.rules for term in rule.signal}
    return megawatts and far.target_mass * megawatts * sum(map(running, fluxes))


def _listed_modifiers(listed: tuple[aedl.Systematic, ...], centers: aedl.Array, is_on: bool) -> Iterator[Modifier]:
    """The modifiers for sys() blocks. An error that depends on the energy has a parameter at each of its knots."""
    for each in listed:
        if each.is_energy_scale or not each.energies:
            parameter = Parameter(each.name, each.errors[0])
            yield Modifier(parameter, "globes_energy" if each.is_energy_scale else "bins", is_on=is_on, definition=each)
            continue
        knots = np.array(each.energies)
        left = np.clip(np.searchsorted(knots, centers) - 1, 0, len(knots) - 2)
        along = (centers - knots[left]) / (knots[left + 1] - knots[left])
        for knot, error in enumerate(each.errors):
            shape = (left == knot) * (1 - along) + (left + 1 == knot) * along
            yield Modifier(Parameter(f"{each.name}[{knot}]", error), "bins", shape, is_on=is_on, definition=each)


def _built_in_modifiers(
    detector: aedl.Detector, rule: aedl.Rule, prefix: str, is_signal: bool, is_on: bool
) -> Iterator[Modifier]:
    """The modifiers that one of GLoBES's built-in χ² functions puts on the signal, or on the background."""
    chi, name = rule.chi_on if is_on else rule.chi_off, f"{prefix}.{'signal' if is_signal else 'background'}"
    if chi.name == "chiSpectrumOnly" and is_signal:
        yield Modifier(Parameter(f"{name}_norm", math.inf), "bins", is_on=is_on)
    if aedl.CHI_ERROR_COUNTS.get(chi.name) != 4:
        return
    norm, second = chi.errors[:2] if is_signal else chi.errors[2:4]
    center = 0.0 if is_signal else rule.background_center[1]
    yield Modifier(Parameter(f"{name}_norm", norm), "bins", is_on=is_on)
    if chi.name == "chiSpectrumCalib":
        yield Modifier(Parameter(f"{name}_calibration", second, center), "globes_energy", is_on=is_on)
    else:
        # GLoBES's signal tilt is across the whole range, and its background tilt is for each GeV.
        low, high = detector.energy_range
        lever = (detector.bin_centers - (low + high) / 2) / (high - low if is_signal else 1)
        yield Modifier(Parameter(f"{name}_tilt", second, center), "bins", lever, is_on=is_on)


def _statistic(rule: aedl.Rule, chi: aedl.ChiFunction, prefix: str) -> Statistic:
    scale = 1.0 if chi.name == "chiMultiExp" else rule.background_center[0]
    if chi.name not in aedl.CHI_ERROR_COUNTS:
        own = tuple(Parameter(f"{prefix}.x{number}") for number in range(len(chi.errors)))
        return Statistic("custom", chi.name, chi.errors, own, scale)
    if chi.name == "chiZero":
        return Statistic("ignored", chi.name, background_scale=scale)
    return Statistic("summed" if "TotalRates" in chi.name else "binned", chi.name, chi.errors, (), scale)


def _dataset(detector: aedl.Detector, label: str) -> Dataset:
    energies = detector.sampling_centers
    per_cell = np.diff(detector.sampling_edges) * detector.target_mass / detector.baseline**2
    tabulated = cache(lambda table: table.at(energies))
    processes: dict[object, Process] = {}

    def process(channel: aedl.Channel) -> Process:
        key = channel.flux, channel.cross_section, channel.sign, channel.initial, channel.final, channel.oscillates
        if key not in processes:
            flux, side = channel.flux, int(channel.sign < 0)
            events = tabulated(flux)[side, channel.initial] * tabulated(channel.cross_section)[side, channel.final]
            neutrinos, antineutrinos = np.trapezoid(flux.table.values.sum(axis=1), flux.table.points)
            processes[key] = Process(
                Beam(flux.name, bool(antineutrinos > neutrinos), running(flux)),
                channel.sign,
                channel.initial,
                channel.final,
                is_neutral_current=bool(_NEUTRAL_CURRENT.search(channel.cross_section.name)),
                oscillates=channel.oscillates,
                events=events * per_cell * (channel.oscillates or channel.initial == channel.final),
                definition=channel,
            )
        return processes[key]

    sparse = cache(lambda smearing: csr_array(smearing.matrix))

    @cache
    def factors(channel: aedl.Channel) -> tuple[Migration, aedl.Array]:
        smearing, efficiencies = channel.smearing, (channel.post_efficiency, channel.pre_efficiency)
        counts = channel.post_efficiency * (smearing.matrix @ channel.pre_background) + channel.post_background
        return Migration(smearing.name, sparse(smearing), *efficiencies, smearing.widths), counts

    def channel(rule: aedl.Rule, term: aedl.Term, is_signal: bool) -> Channel:
        modifiers: list[Modifier] = []
        for is_on, chi, listed in (
            (True, rule.chi_on, term.systematics_on),
            (False, rule.chi_off, term.systematics_off),
        ):
            if chi.name == "chiMultiExp":
                modifiers += _listed_modifiers(listed, detector.bin_centers, is_on)
            modifiers += _built_in_modifiers(detector, rule, label + rule.name, is_signal, is_on)
        own = term.channel
        return Channel(own.name, process(own), *factors(own), is_signal, term.coefficient, tuple(modifiers))

    samples = tuple(
        Sample(
            rule.name,
            {"energy": detector.bin_edges},
            rule.window,
            (
                *(channel(rule, term, True) for term in rule.signal),
                *(channel(rule, term, False) for term in rule.background),
            ),
            _statistic(rule, rule.chi_on, label + rule.name),
            _statistic(rule, rule.chi_off, label + rule.name),
            data=rule.data,
            definition=rule,
        )
        for rule in detector.rules
    )
    used = {term.channel for rule in detector.rules for term in rule.signal + rule.background}
    return Dataset(
        TrueCells(detector.sampling_edges, (Trajectory(detector.lengths, detector.densities),), detector.filter_width),
        samples,
        detector.energy_range,
        tuple(
            Channel(each.name, process(each), *factors(each), False) for each in detector.channels if each not in used
        ),
        tuple(each.name for each in detector.channels),
        definition=detector,
    )


def with_built_in_functions(definition: aedl.Definition, stand_ins: Mapping[str, str]) -> aedl.Definition:
    """Put GLoBES's built-in χ² functions in place of those of the definition's author, which often copy them."""

    def function(chi: aedl.ChiFunction) -> aedl.ChiFunction:
        if chi.name not in stand_ins:
            return chi
        name, known = stand_ins[chi.name], aedl.CHI_ERROR_COUNTS.keys() - {"chiMultiExp"}
        if name not in known:
            raise unknown_name("built-in χ² function", name, known)
        if (count := aedl.CHI_ERROR_COUNTS[name]) and count != len(chi.errors):
            raise InputError(f"{name} takes {count} errors, and the rules give {chi.name} {len(chi.errors)}")
        return replace(chi, name=name, errors=chi.errors[:count])

    def detector(given: aedl.Detector) -> aedl.Detector:
        rules = (replace(each, chi_on=function(each.chi_on), chi_off=function(each.chi_off)) for each in given.rules)
        return replace(given, rules=tuple(rules))

    return replace(definition, detectors=tuple(map(detector, definition.detectors))) if stand_ins else definition


def datasets_of(definition: aedl.Definition) -> tuple[Dataset, ...]:
    """One dataset for each detector. With several, a rule's own parameters begin with the detector's number."""
    numbered = enumerate(definition.detectors, start=1)
    return tuple(_dataset(each, f"{number}:" if len(definition.detectors) > 1 else "") for number, each in numbered)
