"""Cut the shipped sample from the four wide-flux NuWro files: python scripts/cut_samples.py ../shared/events"""

import sys
from pathlib import Path

import awkward as ak
import uproot

EVENTS = 25_000
SCALARS = ["cc", "PDGnu", "Enu_true", "tgt"]
VECTORS = ["pdg", "px", "py", "pz"]
DESTINATION = Path(__file__).parents[1] / "nuosc_dnn" / "data" / "events"


def cut(source: Path, destination: Path) -> None:
    with uproot.open(source) as file:
        arrays = file["FlatTree_VARS"].arrays(SCALARS + VECTORS, entry_stop=EVENTS, how=dict)
    branches = {name: arrays[name] for name in SCALARS} | {"fsp": ak.zip({name: arrays[name] for name in VECTORS})}
    # Through a stream, so that the file's header records no path.
    with destination.open("w+b") as stream, uproot.recreate(stream, compression=uproot.ZSTD(19)) as file:
        types = {name: array.type.content for name, array in branches.items()}
        file.mktree("FlatTree_VARS", types, field_name=lambda _, inner: inner).extend(branches)


if __name__ == "__main__":
    for species in ("nue", "numu", "nuebar", "numubar"):
        cut(Path(sys.argv[1]) / f"nuwro_{species}_wide.root", DESTINATION / f"nuwro_{species}_sample.root")
