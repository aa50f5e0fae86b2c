"""What the figures are made from, and what a figure is."""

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
    """The paper has neutrino events alone, and takes their response for antineutrinos too."""
    twins = {name: name.removesuffix("bar") if code < 0 else name + "bar" for name, code in SPECIES.items()}
    if not (missing := [name for name in SPECIES if name not in made.kernels]):
        return made
    kernels = {name: made.kernels[twins[name]] for name in missing}
    note = f"The response of the other sign stands in for {' and '.join(missing)}, of which there are no test events."
    return replace(made, kernels={**made.kernels, **kernels}, notes=(*made.notes, note))


@dataclass(frozen=True, eq=False)
class Inputs:
    """``experiments`` are by the names that legends show. New responses go into the first."""

    samples: Samples
    networks: Networks
    experiments: dict[str, Experiment]
    quick: bool
    seed: int

    @property
    def beam(self) -> EventSample:
        """The test events for beam neutrinos. In bins of true energy, a broad spectrum serves as well."""
        species = self.samples.species
        return self.samples.test("beam", species) or self.samples.test(species=species)

    @cached_property
    def responses(self) -> dict[str, Response]:
        """From all test events, with no neutrons seen."""
        events, network = self.samples.test(), self.networks["none", False]
        made = {
            GAUSSIAN: response("paper", model=network, events=events, seed=self.seed),
            MATRIX: response("paper_matrix", model=network, events=events, seed=self.seed),
            CALORIMETRY: response("calorimetric", events=events, detector=network.card.detector, seed=self.seed),
        }
        return {name: _for_both_signs(each) for name, each in made.items()}


@dataclass(frozen=True)
class Plan:
    """How one figure's numbers are found, and the sentences that say from what. A ``note`` tells of a stand-in."""

    measure: Callable[[], Result]
    caption: str
    note: str = ""


@dataclass(frozen=True)
class PaperFigure:
    """One figure. ``plan`` gives a sentence instead if an input is absent; ``claim`` is what the paper finds, and
    ``finding`` says in the same terms what a result shows."""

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
