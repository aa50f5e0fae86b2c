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
    """What a χ² function of your own is given, after ``Experiment.with_chi_function`` has supplied it.

    The function returns the rule's χ², including the priors on its nuisance parameters, as one that is registered with
    GLoBES does.

    Attributes:
        nuisances: The values of the nuisance parameters. There is one for each of ``errors``, and each starts at 0.
        errors: The errors that the definition gives for the rule.
        rule: The spectra of this rule.
        detectors: The spectra of every rule of each detector, by name, for a function that compares a near and a far
            one.
        detector: The index of this rule's detector in ``detectors``.
        parameters: The oscillation parameters at which the spectra were computed.

    >>> def without_systematics(given: ChiInput) -> float:
    ...     expected = given.rule.signal + given.rule.background
    ...     return float(((given.rule.data - expected) ** 2 / expected)[given.rule.window].sum())
    """

    nuisances: Array
    errors: Array
    rule: RuleSpectra
    detectors: tuple[Mapping[str, RuleSpectra], ...]
    detector: int
    parameters: Parameters
