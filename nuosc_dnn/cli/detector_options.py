"""The options that choose a detector."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nuosc_dnn.detector.detector import Detector

Neutrons = Annotated[
    str | None,
    typer.Option(
        "--neutrons",
        metavar="none|energy|direction",
        help="What is measured of neutrons as particles. Without --detector, this chooses the paper's detector.",
    ),
]
DetectorFile = Annotated[
    str | None,
    typer.Option(
        "--detector",
        metavar="realistic|paper|FILE",
        help="One like DUNE's, the paper's Table 1, or your YAML file. [default: realistic, or a model file's own]",
    ),
]
Atmospheric = Annotated[
    bool, typer.Option("--atmospheric", help="Turn each event at random, and reconstruct its direction too.")
]


def chosen_detector(neutrons: str | None, name: str | None) -> "Detector | None":
    """None if neither option is given, so that a saved model or a config can bring its own. --neutrons comes last."""
    from nuosc_dnn.detector.detector import as_detector

    if name is None and neutrons is None:
        return None
    detector = as_detector("paper" if name is None else name)
    return detector if neutrons is None else detector.with_neutrons(neutrons)
