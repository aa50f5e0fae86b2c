"""From generator events to a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.output import scratch_folder
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.detector.detector import Detector, as_detector
from nuosc_dnn.events.selection import selected_chunks
from nuosc_dnn.events.source import Paths, Source, as_source
from nuosc_dnn.reco.architecture import HIDDEN, PARTICLE_HIDDEN
from nuosc_dnn.reco.card import ModelCard
from nuosc_dnn.reco.features import Method, feature_names
from nuosc_dnn.reco.model import Model
from nuosc_dnn.reco.priors import EnergyHistogram, cells
from nuosc_dnn.reco.store import Store, first_halves

_FEWEST_EVENTS = 500
# By default there are as many epochs as it takes to show the network this many events, but within this range.
_EVENTS_SHOWN, _EPOCH_RANGE = 12_000_000, (2, 40)
_MOST_PENALTY = 1000


def _weight_factors(histogram: EnergyHistogram, method: Method, spectrum: Source | None) -> Array:
    if spectrum is None:
        return histogram.as_given() if method == "paper" else histogram.neutral()
    wanted = EnergyHistogram(1)
    for events in selected_chunks(spectrum):
        wanted.fill(cells(events, 0), events.weight)
    if not (factors := histogram.like(wanted)).any():
        raise InputError("the training events have no energies in common with the spectrum that they are to take on")
    return factors


def train(
    events: Paths | Source | None,
    method: str = "best",
    detector: Detector | str | Path | None = None,
    atmospheric: bool = False,
    seed: int = 0,
    *,
    epochs: int | None = None,
    spectrum: Paths | Source | None = None,
    other_generators: Sequence[Paths | Source] = (),
    generator_penalty: float = 0.0,
) -> Model:
    """Train a network to estimate the neutrino energy of charged-current events, on a GPU if there is one.

    A tenth of the events are kept for validation. This needs PyTorch.

    Args:
        events: Files or events, of any number. They are kept on scratch disk, and smeared anew in each epoch. None
            stands for the shipped sample.
        method: ``paper`` is the 64–16–32–1 network and loss of arXiv:2405.15867, trained on the events' own spectrum.
            ``best`` predicts a distribution of the energy and the odds of an antineutrino, with no spectrum or sign
            favoured.
        detector: A ``Detector``, its file, or ``paper``. By default it is the realistic one.
        atmospheric: Whether to turn each event at random, and to predict its direction too.
        seed: The seed of the random numbers.
        epochs: The number of passes over the events. By default it is 40, and fewer above 300,000 events.
        spectrum: Other events. If they are given, each flavour and sign is reweighted to their spectrum instead.
        other_generators: The events of each further interaction model. The second half of each file is kept back for
            tests.
        generator_penalty: How strongly ``best`` is kept from having another energy scale for each of its generators.
            That does not help with a generator that it was not trained on.

    >>> import nuosc_dnn as nd
    >>> model = nd.train(nd.read_events()[:3000], "paper", epochs=1)
    >>> model.card.best_epoch
    1
    """
    if method not in HIDDEN:
        raise unknown_name("method", method, HIDDEN)
    if epochs is not None and epochs < 1:
        raise InputError(f"training takes at least one epoch, not {epochs}")
    if not 0 <= seed < 2**63:
        raise InputError(f"a seed lies between 0 and 2^63, not {seed}")
    method, detector = cast(Method, method), as_detector(detector)
    others = [other_generators] if isinstance(other_generators, str | Path | Source) else other_generators
    if not 0 <= generator_penalty <= _MOST_PENALTY:
        raise InputError(f"the generator penalty lies between 0 and {_MOST_PENALTY}, not {generator_penalty:g}")
    if generator_penalty and not (method == "best" and others):
        raise InputError("a generator penalty takes the method best, and the events of at least one other generator")
    generators = [as_source(events), *(first_halves(as_source(other)) for other in others)]
    shape = None if spectrum is None else as_source(spectrum)
    inputs = Provenance().including(*(generator.provenance for generator in generators))
    with scratch_folder() as scratch:
        store = Store(scratch, generators, detector)
        count, where = len(store.training), ", ".join(inputs.inputs) or "events"
        if count < _FEWEST_EVENTS or not len(store.validation):
            raise InputError(f"{where}: {count} events are left to train on, and it takes at least {_FEWEST_EVENTS}")
        if store.histogram.weight.sum() <= 0:
            raise InputError(f"{where}: the events' weights add up to nothing positive, so nothing can be learnt")
        factors = _weight_factors(store.histogram, method, shape)
        epochs = epochs or int(np.clip(round(_EVENTS_SHOWN / count), *_EPOCH_RANGE))

        from nuosc_dnn.reco.training_loop import run_training  # torch takes a second to load

        trained = run_training(store, factors, method, detector, atmospheric, epochs, seed, generator_penalty)
    features, particle_features = feature_names(method, detector, atmospheric)
    card = ModelCard(
        provenance=inputs.including(
            seed=seed,
            epochs=epochs,
            generator_penalty=generator_penalty,
            spectrum=shape.provenance.inputs if shape else None,
        ),
        method=method,
        detector=detector,
        atmospheric=atmospheric,
        features=features,
        hidden=HIDDEN[method],
        particle_features=particle_features,
        particle_hidden=PARTICLE_HIDDEN[method],
        scores_sign=method == "best" and store.histogram.has_both_signs,
        held_out=store.held_out,
        entries_read=store.entries_read,
        domain=store.domain,
        training_events=count,
        validation_events=trained.validation_events,
        training_loss=np.array(trained.training_loss),
        validation_loss=np.array(trained.validation_loss),
        best_epoch=int(np.argmin(trained.validation_loss)) + 1,
    )
    return Model(card, trained.tensors)
