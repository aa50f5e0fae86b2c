"""Writers of each format, following the format's own definition."""

from types import SimpleNamespace

import awkward as ak
import numpy as np
import pytest
import uproot
from particle import Particle

from nuosc_dnn.events.source import as_source

# GiBUU's ID and charge.
GIBUU = {13: (902, -1), -13: (902, 1), 11: (901, -1), -11: (901, 1), 2212: (1, 1), 2112: (1, 0)}
GIBUU |= {211: (101, 1), 111: (101, 0), -211: (101, -1)}


@pytest.fixture(scope="session")
def shipped():
    return [part.read() for part in as_source(None).parts()]


@pytest.fixture(scope="session")
def sample(shipped):
    """A few hundred events of all four species, with nucleons and pions."""
    events = shipped[0].concatenate(chunk[:80] for chunk in shipped)
    is_plain = ak.unflatten(np.isin(ak.flatten(events.particles.pdg), list(GIBUU)), ak.num(events.particles))
    return events[ak.all(is_plain, axis=1).to_numpy()]


def four_vectors(particles, unit=1.0):
    masses = [Particle.from_pdgid(code).mass / 1000 for code in ak.flatten(particles.pdg).tolist()]
    px, py, pz = (ak.values_astype(particles[name], float) for name in ("px", "py", "pz"))
    energy = np.sqrt(px**2 + py**2 + pz**2 + ak.unflatten(np.square(masses), ak.num(px)))
    return px * unit, py * unit, pz * unit, energy * unit


def tree(path, name, branches):
    with uproot.recreate(path) as file:
        file.mktree(name, {key: ak.Array(value).type.content for key, value in branches.items()}).extend(branches)
    return path


def flat_branches(events, unit=1.0, **changes):
    branches = {"Enu_true": events.energy * unit, "PDGnu": events.neutrino, "cc": events.charged_current}
    branches |= {"tgt": events.target, "Weight": events.weight, "pdg": events.particles.pdg}
    branches |= dict(zip(("px", "py", "pz", "E"), four_vectors(events.particles, unit), strict=True)) | changes
    return {name: values for name, values in branches.items() if values is not None}


def flat(path, events, **changes):
    return tree(path, "FlatTree_VARS", flat_branches(events, **changes))


def rntuple(path, events):
    with uproot.recreate(path) as file:
        file.mkrntuple("FlatTree_VARS", flat_branches(events))
    return path


def gst(path, events, **changes):
    lepton, hadrons = events.particles[:, 0], events.particles[:, 1:]
    branches = {"Ev": events.energy, "neu": events.neutrino, "cc": events.charged_current, "wght": events.weight}
    branches |= {"fspl": lepton.pdg, "pdgf": hadrons.pdg}
    for axis in ("px", "py", "pz"):
        branches |= {f"{axis}l": lepton[axis], f"{axis}f": hadrons[axis]}
    return tree(path, "gst", branches | changes)


def records(events, unit, beam, target):
    """For each event (pdg, status, px, py, pz, E), with a remnant, a pseudo-particle, and the lepton last."""
    final = ak.zip([events.particles.pdg, 1, *four_vectors(events.particles, unit)]).tolist()
    for neutrino, energy, (lepton, *hadrons) in zip(events.neutrino, events.energy * unit, final, strict=True):
        initial = [(1000180400, target, 0, 0, 0, 37 * unit), (int(neutrino), beam, 0, 0, energy, energy)]
        debris = [(1000180390, 1, 0, 0, 0, 36 * unit), (2000000101, 1, 0, 0, 0, 0), (2212, 14, 0, 0, unit, unit)]
        yield [*initial, *hadrons, *debris, lepton]


def rootracker(path, events):
    rows = list(records(events, 1.0, 0, 0))
    padded = np.array([row + [(2212, 1, 0, 0, 1, 1)] * (100 - len(row)) for row in rows])
    branches = {"StdHepN": np.array([len(row) for row in rows]), "EvtWght": events.weight}
    branches |= {"StdHepPdg": padded[..., 0].astype("i4"), "StdHepStatus": padded[..., 1].astype("i4")}
    return tree(path, "gRooTracker", branches | {"StdHepP4": padded[..., 2:].copy()})


def nuwro(path, events):
    beam = ak.singletons(events.energy * 1000)
    branches = {
        "in.t": beam,
        "in.x": beam * 0,
        "in.y": beam * 0,
        "in.z": beam,
        "in.pdg": ak.singletons(events.neutrino),
    }
    branches |= dict(zip(("post.x", "post.y", "post.z"), four_vectors(events.particles, 1000), strict=False))
    branches |= {"post.pdg": events.particles.pdg, "flag.cc": events.charged_current, "weight": events.weight * 2e-38}
    return tree(path, "treeout", branches)


def roottuple(path, events, **changes):
    px, py, pz, energy = four_vectors(events.particles)
    branches = {"lepIn_E": events.energy, "weight": events.weight * 1e-3, "barcode": events.particles.pdg[:, 1:]}
    branches |= {"flavor_ID": abs(events.neutrino) // 2 - 5, "process_ID": 2 * np.sign(events.neutrino)}
    for name, values in {"Px": px, "Py": py, "Pz": pz, "E": energy}.items():
        branches |= {name: values[:, 1:], f"lepOut_{name}": values[:, 0]}
    return tree(path, "RootTuple", {name: value for name, value in (branches | changes).items() if value is not None})


def hepmc(path, events):
    lines = ["HepMC::Version 3.02.06", "HepMC::Asciiv3-START_EVENT_LISTING", r"W other\|CV"]
    for weight, rows in zip(events.weight, records(events, 1000.0, 4, 20), strict=True):
        lines += [f"E 0 1 {len(rows)}", "U MEV MM", f"W {len(rows)} {weight}"]
        for index, (pdg, status, *momentum) in enumerate(rows, start=1):
            lines.append(f"P {index} 0 {pdg} {' '.join(f'{p:.16e}' for p in momentum)} 0 {status}")
    path.write_text("\n".join([*lines, "HepMC::Asciiv3-END_EVENT_LISTING\n"]))
    return path


def final_events(path, events):
    lines = ["# 1:Run  2:Event  3:ID 4:Charge"]
    final = ak.zip([events.particles.pdg, *four_vectors(events.particles)]).tolist()
    for number, particles in enumerate(final):
        rows = [(*GIBUU[pdg], events.weight[number] / 50, 0, 0, 0, e, x, y, z) for pdg, x, y, z, e in particles]
        rows.insert(1, (1, 0, 0, 0, 0, 0, 0.938, 0, 0, 0))
        for identity, charge, *reals in rows:
            start = f"{number // 7 + 1:7}{number % 7 + 1:7}{identity:7}{charge:7}"
            lines.append(f"{start}{''.join(f'{x:18.10E}' for x in reals)}   0   2 {events.energy[number]:.10E}")
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(scope="session")
def write():
    writers = (tree, flat, rntuple, gst, rootracker, nuwro, roottuple, hepmc, final_events, flat_branches)
    return SimpleNamespace(**{writer.__name__: writer for writer in writers})


@pytest.fixture(scope="session")
def assert_same():
    def check(one, other, keys=True):
        assert one.particles.pdg.tolist() == other.particles.pdg.tolist()
        for axis in ("px", "py", "pz"):
            momenta = (ak.flatten(events.particles[axis]).to_numpy() for events in (one, other))
            np.testing.assert_allclose(*momenta, rtol=1e-5, atol=1e-5)
        np.testing.assert_allclose(one.energy, other.energy, rtol=1e-7)
        np.testing.assert_allclose(one.weight, other.weight, rtol=1e-7)
        for name in ("neutrino", "charged_current", *(["key"] if keys else [])):
            np.testing.assert_array_equal(getattr(one, name), getattr(other, name))

    return check
