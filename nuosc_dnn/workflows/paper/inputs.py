"""What the figures are made from, and how a figure is described."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from matplotlib.figure import Figure

from nuosc_dnn.core.result import Result
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.response.model import SPECIES, Response
from nuosc_dnn.response.registry import response
from nuosc_dnn.workflows.paper.networks import Networks
from nuosc_dnn.workflows.paper.samples import EventSample, Samples

CALORIMETRY, GAUSSIAN, MATRIX = "Calorimetry", "Network, Gaussian", "Network, full matrix"


def _for_both_signs(made: Response) -> Response:
    """Use the response of one sign for the other too if that has no events, as the paper does."""
    twins = {name: name.removesuffix("bar") if code < 0 else name + "bar" for name, code in SPECIES.items()}
    if not (missing := [name for name in SPECIES if name not in made.kernels]):
        return made
    kernels = {name: made.kernels[twins[name]] for name in missing}
    note = f"The response of the other sign stands in for {' and '.join(missing)}, of which there are no test events."
    return replace(made, kernels={**made.kernels, **kernels}, notes=(*made.notes, note))


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that the figures are made from. ``experiments`` are named as in the legends; the first is the baseline."""

    samples: Samples
    networks: Networks
    experiments: dict[str, Experiment]
    quick: bool
    seed: int

    @property
    def beam(self) -> EventSample:
        """The test events for beam neutrinos. A broad spectrum will do too, since results are in bins of energy."""
        species = self.samples.species
        return self.samples.test("beam", species) or self.samples.test(species=species)

    @cached_property
    def responses(self) -> dict[str, Response]:
        """The responses that Figs. 5 and 6 compare. They come from all test events, with no neutrons seen."""
        events, network = self.samples.test(), self.networks["none", False]
        made = {
            GAUSSIAN: response("paper", model=network, events=events, seed=self.seed),
            MATRIX: response("paper_matrix", model=network, events=events, seed=self.seed),
            CALORIMETRY: response("calorimetric", events=events, detector=network.card.detector, seed=self.seed),
        }
        return {name: _for_both_signs(each) for name, each in made.items()}


@dataclass(frozen=True)
class Plan:
    """How to make one figure. ``measure`` computes its numbers, and ``caption`` says what they come from.

    ``note`` tells the reader if something had to stand in for a missing input.
    """

    measure: Callable[[], Result]
    caption: str
    note: str = ""


@dataclass(frozen=True)
class PaperFigure:
    """One figure of the paper.

    ``plan`` says how to make it, or gives a sentence on why it cannot be made. ``claim`` is what the paper finds, and
    ``finding`` describes a result in the same terms.
    """

    name: str
    title: str
    claim: str
    result: type[Result]
    plan: Callable[[Inputs], Plan | str]
    draw: Callable[[Any, Figure], object]
    finding: Callable[[Any], str]
    size: tuple[float, float]

    @property
    def files(self) -> list[str]:
        return [self.name + suffix for suffix in (".json", ".pdf", ".png")]
