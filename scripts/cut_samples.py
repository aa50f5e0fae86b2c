"""Cut the shipped samples from the wide-flux files: python scripts/cut_samples.py EVENTS_FOLDER

No network trains on NuWro's wide files, so their first events are taken. Networks train on the first half of each GENIE
and GiBUU file, so those are cut from the third quarter. The last quarter is left for tests.
"""

import sys
from pathlib import Path

import awkward as ak
import uproot

SCALARS = ["cc", "PDGnu", "Enu_true", "tgt"]
VECTORS = ["pdg", "px", "py", "pz"]
DESTINATION = Path(__file__).parents[1] / "nuosc_dnn" / "data" / "events"
# Each generator's folder, the share of its files that is skipped, and the events to take of each species.
GENERATORS = {
    "nuwro": (".", 0, 25_000),
    "genie_ar23": ("more-generators", 0.5, 20_000),
    "gibuu": ("more-generators", 0.5, 20_000),
}


def cut(source: Path, destination: Path, skipped: float, events: int) -> None:
    with uproot.open(source) as file:
        tree = file["FlatTree_VARS"]
        start = int(skipped * tree.num_entries)
        stop = min(start + events, start + tree.num_entries // 4)
        arrays = tree.arrays(SCALARS + VECTORS, entry_start=start, entry_stop=stop, how=dict)
    branches = {name: arrays[name] for name in SCALARS} | {"fsp": ak.zip({name: arrays[name] for name in VECTORS})}
    # Through a stream, so that the file's header records no path.
    with destination.open("w+b") as stream, uproot.recreate(stream, compression=uproot.ZSTD(19)) as file:
        types = {name: array.type.content for name, array in branches.items()}
        file.mktree("FlatTree_VARS", types, field_name=lambda _, inner: inner).extend(branches)


if __name__ == "__main__":
    for generator, (folder, skipped, events) in GENERATORS.items():
        for species in ("nue", "numu", "nuebar", "numubar"):
            source = Path(sys.argv[1]) / folder / f"{generator}_{species}_wide.root"
            cut(source, DESTINATION / f"{generator}_{species}_sample.root", skipped, events)
