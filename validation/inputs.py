"""The files that the sections need and that the repository does not hold. docs/validation.md describes them."""

from dataclasses import dataclass
from pathlib import Path

import nuosc_dnn as nd

TDR, CDR = "aedl/dune-tdr/DUNE_GLoBES.glb", "aedl/dune-cdr/DUNE_GLoBES.glb"
WIDE, BEAM = "events/nuwro_*_wide.root", "events/nuwro_numu_fhc_b.root"
OTHER_TUNE = "events/genie_*.root"
_OTHER_GENERATORS = {
    "GENIE": "events/more-generators/genie_ar23_nu*_wide.root",
    "GiBUU": "events/more-generators/gibuu_nu*_wide.root",
}


class MissingInput(Exception):
    """A section cannot be measured. The message names what it needs."""


@dataclass(frozen=True)
class Inputs:
    """The folder of reference data, and what the options of the same names give."""

    reference: Path
    models: Path | None = None
    nufast_earth: Path | None = None
    jaxnu_python: Path | None = None

    def path(self, pattern: str) -> Path:
        """A file, a folder or a glob in the reference data, which must match something."""
        if not any(self.reference.glob(pattern)):
            raise MissingInput(f"{pattern} in the reference data")
        return self.reference.absolute() / pattern

    def tdr(self) -> nd.Experiment:
        return nd.load_experiment(self.path(TDR))

    def networks(self, pattern: str) -> list[nd.Model]:
        """The variants of the network ``best`` whose files match."""
        if not (files := sorted(self.models.glob(pattern)) if self.models else []):
            raise MissingInput(f"{pattern} in the folder of --models")
        return [nd.load_model(file) for file in files]

    def held_out(self) -> dict[str, nd.Events]:
        """The events that no shipped network has met: NuWro's wide files, and the other generators' second halves."""

        def second_halves(pattern: str) -> nd.Events:
            files = map(nd.read_events, nd.find_files(self.path(pattern)))
            return nd.Events.concatenate(events[len(events) // 2 :] for events in files)

        others = {name: second_halves(pattern) for name, pattern in _OTHER_GENERATORS.items()}
        return {"NuWro": nd.read_events(self.path(WIDE))} | others
