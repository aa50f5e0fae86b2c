"""What a better νe classifier and a better energy are worth over the standard ones, and where to cut.

The table is made up, with the columns of the DUNE TDR's CAFs. It and a copy of the config go into the current folder.
"""

from pathlib import Path

import numpy as np
import uproot
from scipy.special import expit

import nuosc_dnn as nd


def made_up_columns(size):
    random = np.random.default_rng(1)
    true = np.exp(random.uniform(np.log(0.2), np.log(50), size))
    neutrino, is_charged = random.choice([12, -12, 14, -14], size), random.random(size) < 0.7
    is_nue, is_numu = is_charged & (abs(neutrino) == 12), is_charged & (abs(neutrino) == 14)
    visible = true * np.where(is_charged, 1, random.beta(1.2, 2, size))  # a neutral current's neutrino leaves unseen
    blur, doubt = random.normal(size=(2, size))
    return {
        "Ev": true,
        "nuPDG": neutrino,
        "isCC": is_charged,
        "vtx_x": random.uniform(-330, 330, size),
        "vtx_y": random.uniform(-580, 580, size),
        "vtx_z": random.uniform(0, 1300, size),
        "cvnnue": expit(np.where(is_nue, 4, -3) + 2 * doubt),
        "cvnnumu": expit(np.where(is_numu, 4, -4) + 2 * random.normal(size=size)),
        "Ev_reco_nue": visible * np.exp(0.13 * blur),
        "Ev_reco_numu": visible * np.exp(0.18 * blur),
        "LongestTrackContNumu": random.integers(2, size=size),
        "my_nue": expit(np.where(is_nue, 4.5, -4) + 2 * doubt),
        "my_energy": visible * np.exp(np.where(is_numu, 0.15, 0.11) * blur),
    }


if __name__ == "__main__":
    columns = made_up_columns(300_000)
    with uproot.create("caf.root") as file:
        file.mktree("caf", {name: values.dtype for name, values in columns.items()}).extend(columns)
    config = Path("caf_against_caf.yaml")
    if not config.exists():
        config.write_bytes(Path(__file__).with_suffix(".yaml").read_bytes())

    print(nd.compare(config, figures=["cp_violation"]))  # nuosc compare caf_against_caf.yaml
    scan = nd.scan_cut(config)  # nuosc scan-cut caf_against_caf.yaml --plot cut.png
    print(scan)
    nd.plots.against_cut(scan).figure.savefig("cut.png", bbox_inches="tight")
