"""A response from generator events, a detector and an estimator."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from nuosc_dnn.core.parallel import Arrays, Compute, fingerprint
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.events.source import Part, Paths, Source, as_source
from nuosc_dnn.reco.estimate import Estimator
from nuosc_dnn.reco.pipeline import Audit, Reconstruction
from nuosc_dnn.response.building import Shape, check_shape, from_counts
from nuosc_dnn.response.classes import Cut, class_labels, class_names, cut_migrations
from nuosc_dnn.response.counts import Cells, add_up, count
from nuosc_dnn.response.model import Response


@dataclass(frozen=True)
class Simulation:
    events: Source
    detector: Detector
    seed: int


def _count_part(reconstruction: Reconstruction, cuts: Sequence[Cut], part: Part) -> Arrays:
    found = reconstruction(part)
    events, labels = found.events, class_labels(cuts, found.seen, found.estimate)
    return *count(events.energy, found.estimate.energy, events.neutrino, events.weight, labels), found.audit


def response_from_estimator(
    estimator: str | Path | Estimator,
    events: Paths | Source | None = None,
    *,
    detector: Detector | None = None,
    seed: int = 0,
    shape: Shape = "full",
    cuts: Sequence[Cut] = (),
    compute: Compute | None = None,
) -> Response:
    """Stream the events (by default the shipped sample) through the detector and the estimator, and count them.

    ``estimator`` is a function or torch module from ``Observables`` to energies in GeV, a model, or a model's name.
    """
    source, classes = as_source(events), class_names(cuts)
    check_shape(shape, classes)
    reconstruction = Reconstruction.of(estimator, detector, atmospheric=False, seed=seed)
    audits = [Audit()]

    def batches() -> Iterator[Cells]:
        for *cells, audit in Compute.of(compute).map(partial(_count_part, reconstruction, cuts), source.parts(), "Events"):
            audits[0] += audit
            yield Cells(*cells)

    counts = add_up(batches(), len(classes))
    audits[0].report()
    return from_counts(
        counts,
        classes,
        shape,
        migrations=cut_migrations(cuts),
        provenance=source.provenance.including(detector=reconstruction.detector.model_dump(), seed=seed, shape=shape),
        simulation=Simulation(source, reconstruction.detector, seed),
    )
