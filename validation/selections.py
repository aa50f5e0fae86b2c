"""The section on selections: tables drawn from the TDR's own response, against editing its efficiency files."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import nuosc_dnn as nd
from validation.gains import cell, titles
from validation.inputs import TDR, Inputs
from validation.page import Parts, table

# For each process: its PDG code and whether it is a charged current.
PROCESSES = {"nue": (12, 1), "numu": (14, 1), "nutau": (16, 1), "nc": (14, 0)}
PROCESSES |= {f"{name}bar": (-code, current) for name, (code, current) in PROCESSES.items()}
FIGURES, EVENTS = ["cp_violation", "dm31"], 4_000_000
# For each case: the pattern of the efficiency files to edit, and their factors; and the same as a cut on the table.
CASES = {
    "None": ({}, "1"),
    "Every efficiency halved": ({"post_*": 0.5}, "chance < 0.5"),
    "The νe samples' efficiencies halved": ({"post_app_*": 0.5}, "chance < 0.5 || {is_numu}"),
    "A tenth of the neutral currents": ({"post_*NC_*": 0.1}, "isCC || chance < 0.1"),
    "80% of the νe, and no νμ among them": (
        {"post_app_*_nue*": 0.8, "post_app_*_numu*": 0.0},
        "{is_numu} || !isCC || abs(nuPDG) == 16 || abs(nuPDG) == 12 && chance < 0.8",
    ),
}


def draw_table(experiment: nd.Experiment, path: Path, size: int, seed: int = 0) -> None:
    """Each rule has a column with the event's energy in it, which is −1 if the rule does not select the event."""
    (dataset,), random = experiment.datasets, np.random.default_rng(seed)
    true = np.exp(random.uniform(np.log(0.12), np.log(dataset.cells.edges[-1]), size))
    kind = random.choice(len(PROCESSES), size, p=np.tile([0.17, 0.17, 0.06, 0.1], 2))
    codes, currents = np.array(list(PROCESSES.values()))[kind].T
    columns = {"Ev": true, "nuPDG": codes, "isCC": currents, "chance": random.random(size)}
    true_bin, uniform = np.maximum(np.searchsorted(dataset.cells.edges, true) - 1, 0), random.random(size)
    for sample in dataset.samples:
        energy = np.full(size, -1.0)
        # The νe and the νμ samples take their events from opposite ends, so that none is in both.
        draw = uniform if sample.rule.startswith("nue") else 1 - uniform
        for number, species in enumerate(PROCESSES):
            channel = next((each for each in sample.channels if each.process.species == species), None)
            rows = np.flatnonzero(kind == number)
            if channel is not None:
                below = (
                    np.minimum(channel.response.toarray().cumsum(axis=0), 1).T + np.arange(len(dataset.cells))[:, None]
                )
                bins = np.searchsorted(below.ravel(), true_bin[rows] + draw[rows]) - true_bin[rows] * len(sample)
                rows, bins = rows[bins < len(sample)], bins[bins < len(sample)]
                energy[rows] = sample.edges[bins] + random.random(len(rows)) * np.diff(sample.edges)[bins]
        columns[sample.rule] = energy
    pq.write_table(pa.table(columns), path)


def selection(experiment: nd.Experiment, path: Path, cut: str = "1") -> nd.Response:
    rules = [sample.rule for sample in experiment.datasets[0].samples]
    cuts = {rule: cut.format(is_numu=int(rule.startswith("numu"))) for rule in rules}
    samples = {rule: {"select": f"{rule} >= 0 && ({cuts[rule]})", "reco_energy": rule} for rule in rules}
    return nd.response("selection", file=path, true_energy="Ev", flavour="nuPDG", samples=samples)


def with_edited_files(original: Path, copy: Path, factors: dict[str, float]) -> nd.Experiment:
    shutil.copytree(original, copy, copy_function=shutil.copyfile)
    for pattern, factor in factors.items():
        for file in (copy / "eff").glob(pattern):
            name, numbers = file.read_text().split("=")
            scaled = ", ".join(f"{float(each) * factor:.8f}" for each in re.findall(r"[\d.]+", numbers))
            file.write_text(f"{name}= {{ {scaled} }}\n")
    return nd.load_experiment(copy / "DUNE_GLoBES.glb")


def against_edited_efficiencies(inputs: Inputs) -> Parts:
    tdr, rows = inputs.tdr(), {}
    with TemporaryDirectory() as scratch:
        draw_table(tdr, events := Path(scratch, "tdr.parquet"), EVENTS)
        for number, (case, (factors, cut)) in enumerate(CASES.items()):
            others = {
                "table": selection(tdr, events, cut),
                "edited files": with_edited_files(inputs.path(TDR).parent, Path(scratch, str(number)), factors),
            }
            gains = nd.compare(tdr, others, figures=FIGURES, has_parts=False).gains
            rows[case] = [cell(gains[way][name]) for name in FIGURES for way in others]
    yield (
        f"A table of {EVENTS:,} events is drawn from the TDR's own matrices and efficiencies, and read as [a selection]"
        "(selections.md). Each change is then made twice: by a cut on that table, and by editing the TDR's efficiency "
        "files. The two gains should agree."
    )
    yield table(
        "Exposure gain over the TDR [%]", ["Change", *(f"{x}, {way}" for x in titles(FIGURES) for way in others)], rows
    )
    yield (
        "All rows share their events, and so their noise. Two small effects are not in the errors. Energies are "
        "counted in fine steps, which blurs the sharp bin edges of such a drawn table and slightly lowers its gain "
        "for Δm²31. The TDR also gives the beam's own νe another matrix and efficiency than the appeared ones, "
        "whereas a table has one response for both."
    )
