"""What a model is for, and how it was trained."""

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.reco.familiarity import Domain
from nuosc_dnn.reco.features import Method

VALIDATION_SHARE = 0.1


def uniform_hash(keys: NDArray[np.uint64]) -> Array:
    """A number between 0 and 1 that is fixed for each event. It is evenly spread even for the keys 1, 2, 3, …"""
    return (keys * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) * 2.0**-53


class ModelCard(Result):
    """What a network is for, and how it was trained. ``train`` stores it with the network, as ``Model.card``.

    Attributes:
        method: The method of ``train``: ``paper`` or ``best``.
        detector: The detector for which the network holds.
        atmospheric: Whether it was trained on events that were turned at random.
        features: The names of its inputs for a whole event.
        hidden: The sizes of its hidden layers.
        particle_features: The names of its inputs for each single particle.
        particle_hidden: The sizes of the layers that see single particles.
        scores_sign: Whether it gives an antineutrino score.
        held_out: For the SHA-256 of each training file, the value of ``uniform_hash`` below which its events were not
            trained on. Events from no file are listed under the empty name.
        entries_read: For each such file, how many of its first entries were read. The later ones were not trained on.
        domain: What kinds of events it was trained on.
        training_events: The number of events that it was trained on.
        validation_events: The number of events that it was validated on.
        training_loss: The loss on the training events, in each epoch.
        validation_loss: The loss on the validation events, in each epoch.
        best_epoch: The epoch whose weights were kept, counted from 1.

    >>> import nuosc_dnn as nd
    >>> nd.load_model("paper").card.hidden
    (64, 16, 32)
    """

    method: Method
    detector: Detector
    atmospheric: bool
    features: tuple[str, ...]
    hidden: tuple[int, ...]
    particle_features: tuple[str, ...] = ()
    particle_hidden: tuple[int, ...] = ()
    scores_sign: bool
    held_out: dict[str, float]
    entries_read: dict[str, int] = {}
    domain: Domain
    training_events: int
    validation_events: int
    training_loss: StoredArray
    validation_loss: StoredArray
    best_epoch: int

    def tables(self) -> list[Table]:
        rows = [
            ("events", "atmospheric" if self.atmospheric else "beam"),
            ("detector", self.detector.name),
            ("inputs", str(len(self.features))),
            ("hidden layers", "–".join(map(str, self.hidden))),
            ("layers for each particle", "–".join(map(str, self.particle_hidden)) or "none"),
            ("training events", f"{self.training_events:,}"),
            ("validation events", f"{self.validation_events:,}"),
            ("energies", "{:.2g}–{:.3g} GeV".format(*self.domain.energy_range)),
            ("epoch kept", f"{self.best_epoch} of {len(self.training_loss)}"),
            ("training loss", f"{self.training_loss[self.best_epoch - 1]:.4f}"),
            ("validation loss", f"{self.validation_loss[self.best_epoch - 1]:.4f}"),
        ]
        lacks_score = self.method == "best" and not self.scores_sign
        notes = ["No antineutrino score: that takes training events of both signs."] if lacks_score else []
        return [Table("Trained network", ("method", self.method), rows, notes)]
