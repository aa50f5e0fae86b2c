"""The single options that several commands take, and the functions that turn their text into objects."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.output import refuse_unwritable

if TYPE_CHECKING:
    from nuosc_dnn.core.parallel import Compute
    from nuosc_dnn.core.result import Result
    from nuosc_dnn.detector.detector import Detector
    from nuosc_dnn.events.source import Source

ExperimentName = Annotated[
    str, typer.Argument(metavar="[EXPERIMENT]", help="A .glb file, a fit config (YAML), 'dune' or 'atmospheric'.")
]
Truth = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a true value, as in theta23=40deg.")
]
Defines = Annotated[list[str] | None, typer.Option("--define", metavar="NAME=VALUE", help="Set an AEDL variable.")]
SearchPath = Annotated[
    list[Path] | None, typer.Option("--search-path", metavar="DIR", help="Where else to look for AEDL files.")
]
ExposureScale = Annotated[float, typer.Option("--exposure-scale", help="Multiply the exposure by this.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The seed of the random numbers.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")]
_FLUX_FILE = "FILE[:HISTOGRAM]"
FluxFile = Annotated[
    str | None,
    typer.Option(
        "--flux", metavar=_FLUX_FILE, help="Reweight the events to this flux. For uneven bins, add :counts or :density."
    ),
]
OriginalFlux = Annotated[
    str | None,
    typer.Option(
        "--original-flux", metavar=_FLUX_FILE, help="The flux that made the events. [default: their own spectrum]"
    ),
]
Threads = Annotated[int | None, typer.Option("--threads", min=1, help="Threads on this machine. [default: all cores]")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on the dask cluster with this scheduler.")
]
Checkpoints = Annotated[
    Path | None, typer.Option("--checkpoints", metavar="DIR", help="Keep finished work here, and resume from it.")
]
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
        help="A detector like DUNE's, the paper's, or your YAML file. [default: realistic, or a model file's own]",
    ),
]
Atmospheric = Annotated[
    bool, typer.Option("--atmospheric", help="Turn each event at random, and reconstruct its direction too.")
]


def chosen_detector(neutrons: str | None, name: str | None) -> "Detector | None":
    """The named detector with that neutron scenario. Without either it is None, so a model or config can choose."""
    from nuosc_dnn.detector.detector import as_detector

    if name is None and neutrons is None:
        return None
    detector = as_detector("paper" if name is None else name)
    return detector if neutrons is None else detector.with_neutrons(neutrons)


def chosen_events(files: list[str] | list[Path] | None, flux: str | None, original: str | None) -> "Source":
    from nuosc_dnn.events.reweighting import with_flux

    return with_flux(files or None, flux, original)


def chosen_compute(threads: Threads = None, scheduler: Scheduler = None, checkpoints: Checkpoints = None) -> "Compute":
    from nuosc_dnn.core.parallel import Compute, connect

    return Compute(threads, None if scheduler is None else connect(scheduler), checkpoints)


def writable_folder(folder: Path | None) -> Path | None:
    """A callback for an option, so that a folder that cannot be written is refused before any work."""
    refuse_unwritable(folder or Path())
    return folder


def assignments(option: str, texts: list[str] | None) -> dict[str, str]:
    """The NAME=VALUE pairs that a repeatable option was given."""
    pairs: dict[str, str] = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}")
        pairs[name] = value
    return pairs


def number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option}: {text!r} is not a number") from None


def listed(text: str | None) -> list[str] | None:
    return None if text is None else text.split(",")


def numbers(option: str, text: str) -> list[float]:
    return [number(option, part) for part in text.split(",")]


def loading_keywords(
    truth: list[str] | None, defines: list[str] | None, search_path: list[Path] | None, exposure_scale: float
) -> dict[str, Any]:
    """The four options that go with an experiment, as keywords of ``load_experiment`` and ``load_study``."""
    return {
        "truth": assignments("--set", truth),
        "variables": {name: number("--define", text) for name, text in assignments("--define", defines).items()},
        "search_path": search_path or [],
        "exposure_scale": exposure_scale,
    }


def show(result: "Result", as_json: bool) -> None:
    print(result.to_json() if as_json else result)
