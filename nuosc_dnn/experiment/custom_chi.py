"""What a user's own χ² function is given."""

from collections.abc import Mapping
from dataclasses import dataclass

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.oscillation.parameters import Parameters


@dataclass(frozen=True)
class RuleSpectra:
    """One rule, in every bin. ``window`` picks the bins that the definition fits.

    ``channels`` holds what each channel adds to the signal or the background, by its name.
    """

    data: Array
    signal: Array
    background: Array
    bin_centers: Array
    window: slice
    name: str
    channels: Mapping[str, Array]


@dataclass(frozen=True)
class ChiInput:
    """The function returns the rule's χ², with the priors on its nuisances, as a function registered with GLoBES does.

    There is one nuisance for each of the rule's ``errors``, starting at 0. ``detectors`` holds every rule by name,
    for a function that compares a near and a far detector, and ``detector`` is the place of this rule's among them.
    ``parameters`` are the oscillation parameters at which the spectra were computed.
    """

    nuisances: Array
    errors: Array
    rule: RuleSpectra
    detectors: tuple[Mapping[str, RuleSpectra], ...]
    detector: int
    parameters: Parameters
