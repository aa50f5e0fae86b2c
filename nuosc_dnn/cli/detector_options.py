"""The options that choose a detector."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nuosc_dnn.detector.detector import Detector

Neutrons = Annotated[
    str | None,
    typer.Option("--neutrons", metavar="none|energy|direction", help="What is measured of neutrons. [default: none]"),
]
DetectorFile = Annotated[
    Path | None, typer.Option("--detector", metavar="FILE", help="YAML with what differs from the paper's Table 1.")
]
Atmospheric = Annotated[
    bool, typer.Option("--atmospheric", help="Turn each event at random, and reconstruct its direction too.")
]


def chosen_detector(neutrons: str | None, file: Path | None) -> "Detector | None":
    """None if neither option is given, so that a saved model or a config can bring its own. --neutrons comes last."""
    from nuosc_dnn.detector.detector import Detector

    if file is None and neutrons is None:
        return None
    detector = Detector.load(file) if file else Detector()
    return detector if neutrons is None else detector.with_neutrons(neutrons)
