"""The whole paper in one call."""

from functools import partial
from pathlib import Path

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.progress import log
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.core.result import Result
from nuosc_dnn.events.source import Paths
from nuosc_dnn.experiment.event_spectra import event_spectra
from nuosc_dnn.experiment.exposure import known_exposure
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.resolutions import Resolutions
from nuosc_dnn.plots.style import save
from nuosc_dnn.workflows.paper.figures import FIGURES
from nuosc_dnn.workflows.paper.inputs import Inputs, PaperFigure, Plan
from nuosc_dnn.workflows.paper.networks import FILES, shipped_networks, trained_networks
from nuosc_dnn.workflows.paper.samples import SYMBOLS, Samples
from nuosc_dnn.workflows.paper.stages import StagedFolder, key
from nuosc_dnn.workflows.paper.summary import PAGE, SUMMARY, FigureSummary, Paper, write_paper_page
from nuosc_dnn.workflows.study import load_experiment


def _experiments(tdr: str | Path | None, cdr: str | Path | None) -> dict[str, Experiment]:
    """Load the experiments, and check now that the last figures can be made, so that no training is wasted."""
    experiments = {"TDR": load_experiment(tdr)} if tdr else {"built-in DUNE": load_experiment()}
    experiments |= {"CDR": load_experiment(cdr)} if cdr else {}
    event_spectra(experiments)
    for each in experiments.values():
        known_exposure(each)
    return experiments


def _stand_ins(samples: Samples, experiments: dict[str, Experiment], is_shipped: bool, quick: bool) -> list[str]:
    """A note for each input that was not given, which says what is used in its place."""
    notes = {
        "No --events were given, so the small shipped NuWro sample stands in.": is_shipped,
        "With --quick, the shipped networks stand in for trained ones, and there are fewer exposures.": quick,
        "No --tdr was given, so the built-in DUNE-like experiment stands in for the TDR.": "TDR" not in experiments,
        "No --cdr was given, so the CDR's curves are left out.": "CDR" not in experiments,
        f"There are too few νμ events, so {SYMBOLS[samples.species]} stand in.": samples.species != 14,
    }
    return [note for note, applies in notes.items() if applies]


def _make(figure: PaperFigure, plan: Plan, place: Path) -> None:
    numbers, *pictures = (place / name for name in figure.files)
    result = plan.measure()
    result.save(numbers)
    save(partial(figure.draw, result), *pictures, size=figure.size)


def _remarks(result: Result) -> str:
    """The warnings of a figure's evaluations. They are stored with its numbers, so a resumed run has them too."""
    evaluations = result.evaluations if isinstance(result, Resolutions) else {}
    return "".join(f" {name}: {note}." for name, each in evaluations.items() for note in each.notes)


def paper(
    output: str | Path,
    events: Paths | None = None,
    *,
    train: Paths | None = None,
    test: Paths | None = None,
    other_generator: Paths | None = None,
    tdr: str | Path | None = None,
    cdr: str | Path | None = None,
    quick: bool = False,
    epochs: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Paper:
    """Make every figure of arXiv:2405.15867 as PDF, PNG and JSON, and a page, index.html, with all of them.

    If a run is interrupted, the same call picks up where it stopped.

    Args:
        output: The folder to write to.
        events: Event files, each of which is split: 60% of its events train the networks, and 40% test them. By default
            the shipped sample is used.
        train: Files that are only used to train the networks.
        test: Files that are only used to test them.
        other_generator: The files for Fig. 7, if neither their contents nor their names tell the generator.
        tdr: The DUNE TDR's definition, into which the responses go. By default it is the built-in DUNE-like experiment.
        cdr: The DUNE CDR's definition.
        quick: Whether to use the shipped networks instead of training six, and fewer exposures.
        epochs: The number of epochs of each training. It cannot be given with ``quick``.
        seed: The seed of the random numbers. The same seed gives the same result.
        overwrite: Whether to replace files that another run, or anyone else, has put under the same names.

    >>> import nuosc_dnn as nd
    >>> summary = nd.paper("figures", quick=True)  # doctest: +SKIP
    """
    if quick and epochs is not None:
        raise InputError("--quick trains nothing, so it takes no --epochs")
    experiments = _experiments(tdr, cdr)
    samples = Samples.sorted(events, other_generator, not quick, train, test)
    is_shipped = not (events or train or test)
    provenance = Provenance(settings={"quick": quick, "epochs": epochs, "seed": seed}).including(
        samples.provenance, *(each.provenance for each in experiments.values())
    )
    definitions = [(name, each.record().model_dump_json()) for name, each in experiments.items()]
    folder = StagedFolder(Path(output), key(samples.files, definitions, is_shipped, quick, epochs, seed), overwrite)
    folder.claim([PAGE, SUMMARY, *FILES.values(), *(name for figure in FIGURES for name in figure.files)])
    networks = shipped_networks() if quick else trained_networks(samples, folder, epochs, seed)
    inputs = Inputs(samples, networks, experiments, quick, seed)
    figures, results, notes = {}, {}, _stand_ins(samples, experiments, is_shipped, quick)
    for number, figure in enumerate(FIGURES, start=1):
        progress = f"Figure {number} of {len(FIGURES)}: {figure.name}"
        described = partial(FigureSummary, title=figure.title, claim=figure.claim)
        if isinstance(plan := figure.plan(inputs), str):
            log.info("%s is left out. %s", progress, plan)
            figures[figure.name] = described(finding=None, caption=plan, files=[])
            continue
        kept = folder.produce(progress, figure.files, partial(_make, figure, plan))
        results[figure.name] = result = figure.result.load(kept / figure.files[0])
        caption = plan.caption + _remarks(result)
        figures[figure.name] = described(finding=figure.finding(result), caption=caption, files=figure.files)
        notes += [note for note in (plan.note, *getattr(result, "notes", ())) if note and note not in notes]
    summary = Paper(event_files=list(samples.files), figures=figures, notes=notes, provenance=provenance)

    def publish(place: Path) -> None:
        summary.save(place / SUMMARY)
        write_paper_page(place / PAGE, summary, results, folder.path)

    folder.produce(f"The page: {folder.path / PAGE}", [PAGE, SUMMARY], publish)
    return summary
