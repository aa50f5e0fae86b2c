"""A selection that a user gives as functions of what the simulated detector sees, neutral currents included."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from nuosc_dnn.core.errors import InputError, naming
from nuosc_dnn.core.parallel import Arrays, Compute, as_array, from_array
from nuosc_dnn.detector.detector import Detector, as_detector
from nuosc_dnn.detector.final_states import FinalStates
from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.detector.observe import observe_final_states
from nuosc_dnn.events.selection import select
from nuosc_dnn.events.source import Part, Paths, Source, as_source
from nuosc_dnn.reco.model import Model
from nuosc_dnn.reco.pipeline import Audit, Reconstruction
from nuosc_dnn.reco.user_estimator import checked_estimate
from nuosc_dnn.response import building
from nuosc_dnn.response.classes import DEFAULT_MIGRATION
from nuosc_dnn.response.counts import Generated, Selected, Totals, Truths
from nuosc_dnn.response.model import Response, Simulation
from nuosc_dnn.response.recipes import keeps_recipe
from nuosc_dnn.response.simulation import packed, unpacked
from nuosc_dnn.response.table_plan import SampleColumns, checked_samples
from nuosc_dnn.response.table_rows import check_class_count, with_known_classes

_CAVEAT = (
    "The simulated detector finds every electron and muon above its threshold, and mistakes photons and pions for "
    "them at fixed rates. So compare this selection with another one of the same events, and not with a real one."
)


def _for_each_event(function: Any, name: str, seen: Observables, default: Any) -> Any:
    values = np.full(len(seen), default) if function is None or not len(seen) else np.asarray(function(seen))
    if values.shape != (len(seen),) or (values.dtype.kind == "f" and np.isnan(values).any()):
        raise InputError(f"{name} must give one value, not NaN, for each of {len(seen)} events")
    if name == "select" and not np.isin(values, (0, 1)).all():
        raise InputError("select must give True or False. Compare a score with a cut, as in score > 0.8")
    return values


@dataclass(frozen=True)
class _PartCounter:
    samples: Mapping[str, SampleColumns]
    detector: Detector
    seed: int

    def __call__(self, part: Part) -> Arrays:
        events, tally = select(part.read(), keeps_neutral_currents=True)
        for sample in self.samples.values():
            if isinstance(sample.reco_energy, Model):
                events = events[sample.reco_energy.unseen(events)]
        seen = observe_final_states(FinalStates.of(events), self.detector, self.seed, False, knows_flavour=False)
        truths = Truths.of(events.energy, building.process_of(events.neutrino, events.charged_current))
        arrays: list[Any] = list(Generated.of(truths, events.weight))
        passes, classes, votes = [], [], []
        for pattern, sample in self.samples.items():
            with naming(f"samples.{pattern}"):
                passes.append(_for_each_event(sample.select, "select", seen, True).astype(bool))
                chosen = seen[passes[-1]]
                energy = (
                    checked_estimate(sample.reco_energy(chosen), len(chosen)).energy if len(chosen) else np.empty(0)
                )
                found = _for_each_event(sample.event_class, "event_class", chosen, "all")
                names, labels = np.unique(found, return_inverse=True)
                check_class_count(names.tolist())
            arrays += Selected.of(truths.taking(passes[-1]), np.maximum(energy, 0), events.weight[passes[-1]], labels)
            classes.append([str(name) for name in names])
            votes.append(building.scale_votes(events.energy[passes[-1]], energy))
        audit = packed(Audit(tally, tally.kept - len(events)))
        return *arrays, as_array(classes), np.array(votes), building.rows_in_common(passes), audit


def _with_estimator(sample: SampleColumns, detector: Detector) -> SampleColumns:
    if not all(each is None or callable(each) for each in (sample.select, sample.event_class)):
        raise InputError("without a `file`, select and event_class are functions of the observables")
    estimator = Reconstruction.of(sample.reco_energy, detector, atmospheric=False).estimator
    return SampleColumns(estimator, sample.select, sample.event_class)


@keeps_recipe
def response_from_selection(
    samples: Mapping[str, Any],
    events: Paths | Source | None = None,
    *,
    detector: Detector | str | Path | None = None,
    seed: int = 0,
    class_migration: float = DEFAULT_MIGRATION,
    compute: Compute | None = None,
) -> Response:
    """Make the response of a selection, with its efficiencies and backgrounds, by applying it to simulated events.

    Your functions get only the ``Observables``. Here the detector can mistake a pion for a muon, or a photon for an
    electron, in an event of any flavour.

    Args:
        samples: For each pattern of rules, a mapping with the functions ``select``, ``reco_energy`` and
            ``event_class``. The energy may also be a model, or a name such as "calorimetric".
        events: Generator events, with neutral currents if those are to count. By default, the shipped sample.
        detector: By default the realistic one.
        seed: The seed of its smearing.
        class_migration: The uncertainty of each class's share.
        compute: Where the chunks are counted.

    >>> muons = {"select": lambda seen: seen.is_muon & (seen.lepton.energy > 0.3), "reco_energy": "calorimetric"}
    >>> response_from_selection({"numu*": muons})
    <Response for numu*>
    """
    source, chosen, compute = as_source(events), as_detector(detector), Compute.of(compute)
    if not (chosen.confusion or chosen.function):
        raise InputError(
            "this detector never mistakes one particle for another, so a selection would see the true flavour. "
            "Use the realistic detector, or one with the effect `confusion`"
        )
    functions = {}
    for pattern, sample in checked_samples(samples).items():
        with naming(f"samples.{pattern}"):
            functions[pattern] = _with_estimator(sample, chosen)
    totals, audit, known = Totals(), Audit(), [list[str]() for _ in functions]
    votes, in_common = np.zeros((len(functions), 1)), np.zeros((len(functions),) * 2)
    job = _PartCounter(functions, chosen, seed)
    for *counts, classes, own_votes, shared, account in compute.map(
        job, source.parts(compute.chunk_size), "Chunks of events"
    ):
        arrays: Any = iter(counts)
        generated = Generated(*islice(arrays, len(Generated._fields)))
        selections = [
            with_known_classes(Selected(*islice(arrays, len(Selected._fields))), names, so_far)
            for names, so_far in zip(from_array(classes), known, strict=True)
        ]
        totals.add(generated, selections)
        votes, in_common, audit = votes + own_votes, in_common + shared, audit + unpacked(account)
    audit.report()
    for each in votes:
        building.check_scale(each, "Events and estimators give energies in GeV")
    return building.selection_response(
        totals.generated,
        {
            name: building.in_natural_order(totals.selected(number), known[number])
            for number, name in enumerate(functions)
        },
        in_common,
        class_migration,
        source.provenance.including(detector=chosen.model_dump(), seed=seed, shape="full"),
        notes=(*(f"{note[0].upper()}{note[1:]}." for note in audit.notes()), *([] if chosen.function else [_CAVEAT])),
        simulation=Simulation(source, chosen, seed),
    )
