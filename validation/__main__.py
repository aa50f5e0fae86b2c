"""The command that makes the page of results, and the order of that page."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from globes_bridge import AedlWarning
from validation import detector, experiments, gains, mock_data, networks, page, paper, selections, speed
from validation.inputs import Inputs, MissingInput
from validation.page import Section

SECTIONS = (
    Section("gains", "What the responses gain", gains.headline),
    Section("detectors", "Gains in both detectors", gains.in_both_detectors),
    Section("classes", "What the event classes gain", gains.of_classes),
    Section("new-physics", "Limits on new physics", gains.for_new_physics),
    Section("atmospheric", "Atmospheric neutrinos", gains.for_the_atmosphere),
    Section("mock-data", "Mock data from another generator", mock_data.shifts),
    Section("null-gains", "Gains that should vanish", gains.that_should_vanish),
    Section("selections", "Selections with a known gain", selections.against_edited_efficiencies),
    Section("networks", "How well the networks do", networks.resolutions),
    Section("penalty", "The penalty on generator dependence", networks.penalty),
    Section("detector", "The realistic detector against DUNE's", detector.against_dune),
    Section("effects", "What each detector effect costs", detector.cost_of_effects),
    Section("paper", "The paper's claims", paper.claims),
    Section("paper-bias", "The paper's network on other generators", paper.bias_on_other_generators),
    Section("built-in", "The built-in DUNE against the TDR", experiments.built_in),
    Section("t2k-nova", "T2K and NOvA", experiments.t2k_and_nova),
    Section("speed", "Speed against GLoBES", speed.against_globes),
    Section("speed-new-physics", "Speed with new physics", speed.with_new_physics),
    Section("speed-oscillogram", "Speed of an oscillogram", speed.of_an_oscillogram),
    Section("speed-commands", "Time and memory of each command", speed.of_commands),
    Section("speed-streaming", "Time and memory for large samples", speed.of_streaming),
)
NAMES = [section.name for section in SECTIONS]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def main(
    reference: Annotated[Path, typer.Argument(help="The folder of reference data. See docs/validation.md.")],
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="SECTION", help=f"Remake this and keep the rest. Repeatable. One of {', '.join(NAMES)}."),
    ] = None,
    models: Annotated[Path | None, typer.Option(help="The folder with variants of the network `best`.")] = None,
    nufast_earth: Annotated[Path | None, typer.Option(help="A clone of NuFast-Earth.")] = None,
    jaxnu_python: Annotated[Path | None, typer.Option(help="A Python in which jaxnu is installed.")] = None,
    output: Annotated[
        Path, typer.Option(exists=True, file_okay=False, show_default="docs", help="The folder of the page.")
    ] = Path(__file__).parents[1] / "docs",
) -> None:
    """Measure the figures of results.md, and write that page and its pictures.

    A section whose input is missing keeps what it had, and the exit status is then 1.
    """
    if unknown := sorted(set(only or ()) - set(NAMES)):
        raise typer.BadParameter(f"there is no section {unknown[0]}. The sections are {', '.join(NAMES)}")
    warnings.simplefilter("ignore", AedlWarning)
    inputs, is_complete = Inputs(reference, models, nufast_earth, jaxnu_python), True
    for section in SECTIONS:
        if only and section.name not in only:
            continue
        print(f"Measuring {section.name}", file=sys.stderr)
        try:
            texts = {section.name: page.measured(section, inputs, output)}
        except MissingInput as missing:
            print(f"{section.name} stays as it was, because it needs {missing}.", file=sys.stderr)
            texts, is_complete = {}, False
        # Written after each section, so that an interrupted run keeps what it has finished.
        page.write(output, SECTIONS, texts)
    raise typer.Exit(0 if is_complete else 1)


if __name__ == "__main__":
    app(prog_name="python -m validation")
