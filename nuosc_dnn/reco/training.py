"""From generator events to a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.output import scratch_folder
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.events.selection import selected_chunks
from nuosc_dnn.events.source import Paths, Source, as_source
from nuosc_dnn.reco.architecture import HIDDEN
from nuosc_dnn.reco.card import ModelCard
from nuosc_dnn.reco.features import Method, feature_names
from nuosc_dnn.reco.model import Model
from nuosc_dnn.reco.priors import Spectra, cells
from nuosc_dnn.reco.store import Generator, Store

_FEWEST_EVENTS = 500
# By default, as many epochs as show the network this many events, within these limits.
_EVENTS_SHOWN, _EPOCH_RANGE = 12_000_000, (2, 40)
_OTHER_GENERATORS_HELD_OUT = 0.5


def _weight_factors(spectra: Spectra, method: Method, spectrum: Source | None) -> Array:
    if spectrum is None:
        return spectra.as_given() if method == "paper" else spectra.neutral()
    wanted = Spectra(1)
    for events in selected_chunks(spectrum):
        wanted.fill(cells(events, 0), events.weight)
    if not (factors := spectra.like(wanted)).any():
        raise InputError("the training events have no energies in common with the spectrum that they are to take on")
    return factors


def train(
    events: Paths | Source | None,
    method: str = "best",
    detector: Detector | None = None,
    atmospheric: bool = False,
    seed: int = 0,
    *,
    epochs: int | None = None,
    spectrum: Paths | Source | None = None,
    other_generators: Sequence[Paths | Source] = (),
) -> Model:
    """Train a network on charged-current events, on a GPU if there is one. A tenth of the events serve for validation.

    Args:
        events: Files or events, of any number: they are kept on scratch disk, and smeared anew in each epoch.
        method: "paper" is the 64–16–32–1 network and loss of arXiv:2405.15867, on the events' own spectrum. "best"
            predicts a distribution of the energy and the odds of an antineutrino, with no spectrum or sign favoured.
        detector: By default Table 1 of the paper, with invisible neutrons.
        atmospheric: Turn each event at random, and predict its direction too.
        epochs: By default 40, and fewer above 300,000 events.
        spectrum: Events to whose spectrum each flavour and sign is reweighted instead.
        other_generators: The events of each further interaction model. Half of them are kept back for tests.
    """
    if method not in HIDDEN:
        raise unknown_name("method", method, HIDDEN)
    if epochs is not None and epochs < 1:
        raise InputError(f"training takes at least one epoch, not {epochs}")
    if not 0 <= seed < 2**63:
        raise InputError(f"a seed lies between 0 and 2^63, not {seed}")
    method, detector = cast(Method, method), detector or Detector()
    others = [other_generators] if isinstance(other_generators, str | Path | Source) else other_generators
    generators = [Generator(as_source(events)), *(Generator(as_source(x), _OTHER_GENERATORS_HELD_OUT) for x in others)]
    shape = None if spectrum is None else as_source(spectrum)
    inputs = Provenance().including(*(generator.source.provenance for generator in generators))
    with scratch_folder() as scratch:
        store = Store(scratch, generators, detector)
        count, where = len(store.training), ", ".join(inputs.inputs) or "events"
        if count < _FEWEST_EVENTS or not len(store.validation):
            raise InputError(f"{where}: {count} events are left to train on, and it takes at least {_FEWEST_EVENTS}")
        if store.spectra.weight.sum() <= 0:
            raise InputError(f"{where}: the events' weights add up to nothing positive, so nothing can be learnt")
        factors = _weight_factors(store.spectra, method, shape)
        epochs = epochs or int(np.clip(round(_EVENTS_SHOWN / count), *_EPOCH_RANGE))

        from nuosc_dnn.reco.optimiser import fit  # torch takes a second to load

        fitted = fit(store, factors, method, detector, atmospheric, epochs, seed)
    card = ModelCard(
        provenance=inputs.including(seed=seed, epochs=epochs, spectrum=shape.provenance.inputs if shape else None),
        method=method,
        detector=detector,
        atmospheric=atmospheric,
        features=feature_names(method, detector, atmospheric),
        hidden=HIDDEN[method],
        scores_sign=method == "best" and store.spectra.has_both_signs,
        held_out=store.held_out,
        domain=store.domain,
        training_events=count,
        validation_events=fitted.validation_events,
        training_loss=np.array(fitted.training_loss),
        validation_loss=np.array(fitted.validation_loss),
        best_epoch=int(np.argmin(fitted.validation_loss)) + 1,
    )
    return Model(card, fitted.tensors)
