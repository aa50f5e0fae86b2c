"""Writing an experiment as an AEDL definition, which GLoBES can load."""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

import globes_bridge
from globes_bridge import model as aedl
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.output import staged_directory
from nuosc_dnn.experiment.aedl_import import running
from nuosc_dnn.experiment.aedl_systematics import ShapedTerm, with_chi_multi_exp, with_effects
from nuosc_dnn.experiment.dataset import Channel, Dataset, Modifier, Sample
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.setup import split_knot

_DROP_IN = """
To use this in your own definition, add the line
    include "{file}"
at its end (with several detectors: at the end of section {number}). It replaces each channel's smearing matrix and
efficiencies, which belong together. Your fluxes, exposure, rules and systematics stay. The bins and sampling points
must be those of {entry}."""
_EXPORTED = re.compile(r"drop_in(_\d+)?\.inc|experiment_\d+_\w+\.(dat|inc)")
_KNOWN = (
    "The response is written as known, as with --known-response. Its uncertainty among generators needs more sys() "
    "parameters and terms than GLoBES takes, so it is left out, with the near detector and the uncertainty of the "
    "spectrum that belong to it. Sensitivities from this file are therefore higher than those of nuosc-dnn's default."
)
_FIRST_ORDER = "AEDL can express these systematics only to first order, which holds for small pulls: {}."


def _listed(channel: Channel, is_on: bool) -> tuple[aedl.Systematic, ...]:
    """The sys() blocks that the original definition gave this channel, under their present names."""
    own = (
        (each.definition, *split_knot(each.parameter.name))
        for each in channel.modifiers
        if each.definition and each.is_on == is_on
    )
    return tuple(replace(block, name=name) for block, name, knot in own if knot in ("", "[0]"))


def _drifted(counts: Array, speeds: Array, edges: Array, spectrum: Array) -> Array:
    """The change of ``counts`` [bin, column] as events drift across each edge at these ``speeds``."""
    widths = np.diff(edges)
    share = widths[1:] / (widths[1:] + widths[:-1])
    density, typical = counts / widths[:, None], np.maximum(spectrum, 0) / widths
    # Beside a nearly empty bin a straight line overstates the flow, which would then pass for a precise calibration.
    straight = share * typical[:-1] + (1 - share) * typical[1:]
    taper = np.divide(typical[:-1] ** share * typical[1:] ** (1 - share), straight, out=0 * share, where=straight > 0)
    inner = (taper * share)[:, None] * density[:-1] + (taper * (1 - share))[:, None] * density[1:]
    return -np.diff(speeds[:, None] * np.vstack([density[0], inner, density[-1]]), axis=0)


def _slope(modifier: Modifier) -> csr_array:
    """The change of the response for each unit of the parameter, between the knots on either side of zero."""
    knots = np.array(modifier.knots)
    nearest = [np.flatnonzero(side)[np.abs(knots[side]).argmin()] for side in (knots < 0, knots > 0) if side.any()]
    return sum(modifier.templates[index] / knots[index] for index in nearest) / len(nearest)


class _Exporter:
    """Turns one dataset into an AEDL detector.

    A matrix or a channel that several rules share is written once, which keeps the files short.
    """

    def __init__(self, dataset: Dataset, label: str) -> None:
        if not isinstance(dataset.definition, aedl.Detector):
            raise InputError("AEDL describes beams and reactors alone, and cannot hold this experiment")
        self.dataset, self.label = dataset, label
        self.flux = cache(lambda flux, beam: flux.scaled(beam.running / running(flux)) if running(flux) else flux)
        self.smearings: dict[int, aedl.Smearing] = {}
        self.channels: dict[object, aedl.Channel] = {}

    def channel(self, channel: Channel, weights: Array | float = 1.0) -> aedl.Channel:
        own, process = channel.migration, channel.process
        if id(own.matrix) not in self.smearings:
            self.smearings[id(own.matrix)] = aedl.Smearing(own.name, own.matrix.toarray())
        made = replace(
            process.definition,
            name=channel.name,
            flux=self.flux(process.definition.flux, process.beam),
            smearing=self.smearings[id(own.matrix)],
            pre_efficiency=own.cell_efficiency,
            pre_background=0 * own.cell_efficiency,
            post_efficiency=weights * own.bin_efficiency,
            post_background=weights * channel.counts,
        )
        return self.channels.setdefault((made.name, made.source, made.smearing, made.post_efficiency.tobytes()), made)

    def _effect(self, sample: Sample, channel: Channel, term: aedl.Term, modifier: Modifier) -> ShapedTerm:
        own = term.channel
        if modifier.acts_on == "bins":
            return ShapedTerm(term.coefficient, own, shape=modifier.shape)
        name, ones, counts = f"{own.name}_{modifier.parameter.name}", np.ones(len(sample)), 0 * channel.counts
        if modifier.acts_on == "cells":
            matrix = channel.response.toarray() * modifier.shape
        elif modifier.acts_on == "response":
            matrix = np.reshape(modifier.shape, (-1, 1)) * _slope(modifier).toarray()
        else:
            drift = modifier.shape * sample.edges, sample.edges, channel.unoscillated
            matrix = _drifted(channel.response.toarray(), *drift)
            counts = _drifted(channel.coefficient * channel.counts[:, None], *drift)[:, 0]
        weights = ones / (1 + sample.saturation)
        plain = replace(own, name=name, smearing=aedl.Smearing(name, matrix), pre_efficiency=np.ones(matrix.shape[1]))
        return ShapedTerm(1.0, replace(plain, post_efficiency=weights, post_background=weights * counts))

    def rule(self, sample: Sample, is_shared: bool) -> aedl.Rule:
        """The sample as an AEDL rule.

        AEDL cannot limit how well a bin is known, so such a bin gets only as many events as give it that precision.
        """
        weights = 1 / (1 + sample.saturation)
        terms = {
            each: aedl.Term(each.coefficient, self.channel(each, weights), _listed(each, True), _listed(each, False))
            for each in sample.channels
        }
        effects: dict[aedl.Systematic, list[ShapedTerm]] = {}
        blocks = cache(lambda parameter: aedl.Systematic(parameter.name, (parameter.width,)))
        for channel, term in terms.items() if sample.statistic.kind != "ignored" else ():
            for modifier in (
                each for each in channel.modifiers if each.source != "experiment" and each.parameter.width
            ):
                effects.setdefault(blocks(modifier.parameter), []).append(self._effect(sample, channel, term, modifier))
        rule = replace(
            sample.definition,
            name=sample.name,
            signal=tuple(term for channel, term in terms.items() if channel.is_signal),
            background=tuple(term for channel, term in terms.items() if not channel.is_signal),
            chi_on=aedl.ChiFunction(sample.statistic.name, sample.statistic.errors),
            chi_off=aedl.ChiFunction(sample.statistic_off.name, sample.statistic_off.errors),
            data=None if sample.data is None else weights * sample.data,
        )
        rule = with_chi_multi_exp(
            rule, is_shared, bool(effects), self.dataset.definition, f"{sample.rule}_{self.label}"
        )
        return with_effects(rule, [(block, tuple(each)) for block, each in effects.items()])

    def detector(self) -> aedl.Detector:
        dataset, (trajectory,) = self.dataset, self.dataset.cells.trajectories
        rules = tuple(self.rule(sample, len(group) > 1) for group in dataset.rules().values() for sample in group)
        for channel in dataset.idle_channels:
            self.channel(channel)
        places = {name: place for place, name in enumerate(dataset.channel_order)}
        return replace(
            dataset.definition,
            # GLoBES divides the events by the square of the baseline, so the mass makes up for a changed one.
            target_mass=dataset.definition.target_mass * (trajectory.length / dataset.definition.baseline) ** 2,
            lengths=trajectory.lengths,
            densities=trajectory.densities,
            channels=tuple(sorted(self.channels.values(), key=lambda each: places.get(each.name, len(places)))),
            rules=rules,
        )


def _header(experiment: Experiment, notes: list[str]) -> str:
    provenance = experiment.provenance
    return "\n".join(
        [
            f"{experiment.name}, written by nuosc-dnn {provenance.versions['nuosc-dnn']}.",
            *notes,
            *(f"Input: {name}, SHA-256 {digest}" for name, digest in provenance.inputs.items()),
            *(f"Setting: {name} = {json.dumps(value, default=str)}" for name, value in provenance.settings.items()),
            "AEDL does not hold the true oscillation parameters and the priors; set them in your program.",
        ]
    )


def exportable(experiment: Experiment) -> Experiment:
    """The experiment as far as AEDL can express it, with notes on what that leaves out."""
    if any(setup.atmosphere for setup in experiment.setups):
        raise InputError("AEDL has no zenith angle, so an atmospheric experiment cannot be exported. Save its response")
    if experiment.is_uncertain:
        experiment = experiment.with_known_response().noting(_KNOWN)
    modifiers = [
        each for dataset in experiment.datasets for channel in dataset.channels() for each in channel.modifiers
    ]
    curved = dict.fromkeys(each.parameter.name for each in modifiers if each.acts_on == "energy" or len(each.knots) > 1)
    return experiment.noting(_FIRST_ORDER.format(", ".join(curved))) if curved else experiment


def write_aedl(experiment: Experiment, directory: str | Path, overwrite: bool = False) -> Path:
    """Write a self-contained definition that GLoBES loads, and return the path of its .glb file.

    If the experiment still has the definition's own rules and channels, ``drop_in.inc`` beside it has the smearing
    matrices and their efficiencies alone, to include in the definition that the experiment was loaded from.

    Args:
        experiment: The experiment, with any response and systematics. The file's header says what AEDL cannot hold.
        directory: The folder to write.
        overwrite: Whether an earlier export in that folder may be replaced.

    >>> import nuosc_dnn as nd
    >>> sharper = nd.load_experiment("dune").with_response(nd.response("gaussian", resolution=0.1))
    >>> nd.write_aedl(sharper, getfixture("tmp_path") / "sharper").name
    'experiment.glb'
    """
    experiment = exportable(experiment)
    header, datasets = _header(experiment, list(experiment.notes)), experiment.datasets
    exporters = [_Exporter(dataset, f"detector{number}") for number, dataset in enumerate(datasets, start=1)]
    detectors = tuple(each.detector() for each in exporters)
    has_own_channels = all(each.name in dataset.channel_order for dataset in datasets for each in dataset.channels())
    with staged_directory(directory, overwrite) as scratch:
        entry = globes_bridge.write(aedl.Definition(detectors), scratch, header).name
        for number, detector in enumerate(detectors if has_own_channels else (), start=1):
            file = "drop_in.inc" if len(detectors) == 1 else f"drop_in_{number}.inc"
            advice = _DROP_IN.format(file=file, number=number, entry=entry)
            globes_bridge.write_smearing(
                (), scratch / file, header + advice, _for_drop_in(detector, datasets[number - 1])
            )
        written = {file.name for file in scratch.iterdir()}
    # Files left from an earlier export would otherwise be mistaken for part of this one.
    for stale in Path(directory).iterdir() if overwrite else ():
        if _EXPORTED.fullmatch(stale.name) and stale.name not in written:
            stale.unlink()
    return Path(directory) / entry


def _for_drop_in(detector: aedl.Detector, dataset: Dataset) -> list[aedl.Channel]:
    """Each channel once, with its counts scaled back to the exposure of the definition in the user's file."""
    own = {channel.name: running(channel.flux) for channel in dataset.definition.channels}
    return [
        replace(each, post_background=each.post_background * own[name] / (running(each.flux) or 1))
        for name, each in {channel.name: channel for channel in reversed(detector.channels)}.items()
    ][::-1]
