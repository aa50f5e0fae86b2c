"""What real generators write, beyond the plain events of test_formats."""

import gzip

import awkward as ak
import numpy as np
import pytest
import uproot

import nuosc_dnn as nd
from nuosc_dnn.events.selection import select

MUON, PROTON, NEUTRON, PION = 0.105658, 0.938272, 0.939565, 0.139570
GIBUU_ROW = "{:7d}{:7d}{:7d}{:7d}" + "{:14.6E}" * 8 + "{:11d}{:4d}{:14.6E}\n"  # its format, (4I7,8E14.6,I11,I4,E14.6)


def free(pdg, mass, pz):
    return pdg, np.hypot(mass, pz), pz


LEPTON = free(13, MUON, 1.0)


@pytest.fixture
def read(write, tmp_path):
    """One event on argon in some format, from each final particle's code, energy and momentum along the beam."""

    def one_event(form, particles, neutrino=14, initial=(), **more):
        path = tmp_path / form
        pdg, energy, pz = (ak.Array([list(column)]) for column in zip(*particles, strict=True))
        zero = pz * 0.0
        rows = [*((code, 0, 0.0, 0.0) for code in initial), (neutrino, 0, 2.0, 2.0), (1000180400, 0, 0.0, 37.0)]
        rows += [(code, 1, float(p), float(e)) for code, e, p in particles]
        if form == "hepmc":
            statuses = [1 if status else 4 if code == neutrino else 20 for code, status, *_ in rows]
            lines = [f"P 1 0 {c} 0 0 {p} {e} 0 {status}" for (c, _, p, e), status in zip(rows, statuses, strict=True)]
            lines = ["HepMC::Asciiv3-START_EVENT_LISTING", f"E 0 1 {len(rows)}", "U GEV MM", *lines]
            path.write_text("\n".join([*lines, "HepMC::Asciiv3-END_EVENT_LISTING\n"]))
            return nd.read_events(path)
        trees = {
            "flat": {"Enu_true": [2.0], "PDGnu": [neutrino], "cc": [1], "pdg": pdg, "E": energy}
            | {"px": zero, "py": zero, "pz": pz},
            "gst": {"Ev": [2.0], "neu": [neutrino], "cc": [1], "fspl": pdg[:, 0], "pxl": [0.0], "pyl": [0.0]}
            | {"pzl": pz[:, 0], "pdgf": pdg[:, 1:], "Ef": energy[:, 1:], "pxf": zero[:, 1:], "pyf": zero[:, 1:]}
            | {"pzf": pz[:, 1:]},
            "tuple": {"lepIn_E": [2.0], "weight": [1.0], "flavor_ID": [2], "process_ID": [2], "lepOut_Px": [0.0]}
            | {"lepOut_Py": [0.0], "lepOut_Pz": pz[:, 0], "barcode": pdg[:, 1:], "E": energy[:, 1:]}
            | {"Px": zero[:, 1:], "Py": zero[:, 1:], "Pz": pz[:, 1:]},
            "rootracker": {
                "StdHepN": [len(rows)],
                "StdHepPdg": np.array([[row[0] for row in rows]], "i4"),
                "StdHepStatus": np.array([[row[1] for row in rows]], "i4"),
                "StdHepP4": np.array([[(0, 0, *row[2:]) for row in rows]], float),
            },
        }
        branches = {name: ak.to_packed(values) for name, values in (trees[form] | more).items()}
        return nd.read_events(write.tree(path, "events", branches))

    return one_event


FORMS = ["flat", "gst", "tuple", "rootracker", "hepmc"]


@pytest.mark.parametrize("form", FORMS)
def test_nucleons_leave_the_potential_with_their_energy_or_not_at_all(read, form):
    bound, inside = (2212, 0.93, 0.27), (2112, 0.98, 0.35)
    [particles] = read(form, [LEPTON, bound, inside, free(2212, 0.938, 0.5)]).particles
    assert particles.pdg.tolist() == [13, 2112, 2212]
    assert particles.pz.tolist() == pytest.approx([1, np.sqrt(0.98**2 - NEUTRON**2), 0.5], rel=1e-5)


def test_the_nucleons_of_a_real_gibuu_file_carry_their_energies(shared):
    path = shared / "events" / "formats" / "gibuu2025_FinalEvents.dat"
    rows = np.loadtxt(path)
    energies = rows[(rows[:, 2] == 1) & (rows[:, 4] != 0), 8]
    particles = ak.flatten(nd.read_events(path).particles)
    nucleons = particles[np.isin(particles.pdg, (2112, 2212))]
    mass = np.where(nucleons.pdg == 2212, PROTON, NEUTRON)
    kinetic = np.sqrt(nucleons.px**2 + nucleons.py**2 + nucleons.pz**2 + mass**2) - mass
    assert np.sum(kinetic) / 400 == pytest.approx(np.maximum(energies - 0.938, 0).sum() / 400, abs=0.001)


@pytest.mark.parametrize("form", FORMS)
def test_particles_that_the_pdg_table_lacks_keep_their_energy(read, form):
    odd = [free(9910211, 1.3, 0.4), free(202212, 1.44, 0.3), free(2000000201, 1.878, 0.6), free(1000000020, 1.88, 0.2)]
    events = read(form, [LEPTON, *odd])
    [particles] = events.particles
    assert particles.pdg.tolist() == [13, 211, 2212, 2212, 2112, 2112, 2112]
    assert np.hypot(particles.pz[1:3].to_numpy(), [PION, PROTON]) == pytest.approx([odd[0][1], odd[1][1]], rel=1e-5)
    assert particles.pz[3:].tolist() == pytest.approx([0.3, 0.3, 0.1, 0.1])
    assert np.isfinite(nd.observe(events).visible_energy).all()


@pytest.mark.parametrize(
    ("mode", "cc", "lepton", "is_charged"),
    [(200, 0, 13, True), (-600, 0, 13, True), (250, 0, 14, False), (0, 1, 14, False)],
)
def test_a_flat_tree_whose_modes_are_not_neuts(read, mode, cc, lepton, is_charged):
    events = read("flat", [(lepton, 1.0, 1.0), free(2212, PROTON, 0.5)], Mode=[mode], cc=[cc])
    assert events.charged_current.tolist() == [is_charged]


@pytest.mark.parametrize(
    ("form", "neutrino", "codes", "more"),
    [
        ("flat", 12, [11, 12], {"Mode": [0]}),
        ("flat", 14, [13, 12], {}),
        ("gst", 14, [13], {"imd": [1]}),
        ("rootracker", 12, [11, 12, 2212], {"initial": [11]}),
        ("rootracker", 14, [13, 12, 1000180400], {}),
        ("hepmc", 12, [11, 12], {"initial": [11]}),
    ],
)
def test_scattering_on_electrons_is_no_charged_current_on_argon(read, form, neutrino, codes, more):
    events = read(form, [(code, 1.0, 1.0) for code in codes], neutrino, **more)
    assert (events.neutrino[0], events.charged_current[0], events.target[0]) == (neutrino, False, 11)
    assert "neutrino–electron scattering" in select(events)[1].notes()[0]


def final_events(numbers, lepton=902, struck=(0,), weight=0.5):
    rows = []
    for place, number in enumerate(numbers):
        nucleon = (1, struck[place % len(struck)], 0, 0.93, 0.0)
        for identity, charge, each, energy, pz in ((lepton, -1, weight, 1.0, 1.0), nucleon, (1, 1, weight, 1.063, 0.5)):
            rows.append(GIBUU_ROW.format(12, number, identity, charge, each, 0, 0, 0, energy, 0, 0, pz, 0, 1, 1.2))
    return "".join(rows)


@pytest.mark.parametrize(("struck", "probe"), [((0,), 12), ((1, 1, 0), 11)])
def test_gibuus_text_shows_an_electron_beam_by_the_nucleons_that_it_strikes(tmp_path, struck, probe):
    (tmp_path / "FinalEvents.dat").write_text(final_events(range(1, 10), 901, struck))
    assert nd.read_events(tmp_path / "FinalEvents.dat").neutrino.tolist() == [probe] * 9


@pytest.mark.parametrize("numbers", [range(999_998, 1_000_003), range(1_234_567, 1_234_572)])
def test_fortrans_columns_touch_and_its_exponents_lose_their_letter(tmp_path, numbers):
    text = final_events(numbers).replace(" 0.000000E+00  1.000000E+00", " 1.000000-100  1.000000E+00")
    (tmp_path / "FinalEvents.dat").write_text(text)
    assert nd.read_events(tmp_path / "FinalEvents.dat").particles.pdg.tolist() == [[13, 2212]] * 5


@pytest.mark.parametrize("name", ["hepmc", "final_events"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_bare_carriage_returns_and_a_byte_order_mark(name, pack, sample, write, assert_same, tmp_path):
    path = getattr(write, name)(tmp_path / "events", sample)
    expected = nd.read_events(path)
    path.write_bytes(pack(b"\xef\xbb\xbf" + path.read_bytes().partition(b"\n")[2].replace(b"\n", b"\r")))
    assert_same(nd.read_events(path), expected)


def test_weights_follow_the_runs_that_hadd_merged(sample, write, tmp_path):
    is_second = np.arange(len(sample)) >= 100
    flat = write.flat(tmp_path / "flat.root", sample, fScaleFactor=np.where(is_second, 1e-42, 4e-42))
    gibuu = write.roottuple(tmp_path / "gibuu.root", sample, numRuns=np.where(is_second, 4, 1))
    for path in (flat, gibuu):
        weight = nd.read_events(path).weight
        assert weight / weight[-1] == pytest.approx(np.where(is_second, 1, 4))
        assert weight.mean() == pytest.approx(1)


def test_a_flux_in_uneven_bins_must_say_what_it_holds(tmp_path, shipped):
    edges = np.array([1.0, 2, 3, 5, 9])
    with uproot.recreate(tmp_path / "flux.root") as file:
        file["flux"] = np.diff(edges), edges
    with pytest.raises(nd.InputError, match=r"flux\.root:flux:density or flux\.root:flux:counts"):
        nd.read_flux(tmp_path / "flux.root")
    assert nd.read_flux(tmp_path / "flux.root", contents="counts")(np.array([1.5, 4, 8])).tolist() == [1, 1, 1]
    for name in ("flux.root:flux:counts", "flux.root:counts"):
        events = nd.read_events(nd.reweight(shipped[0], tmp_path / name, cross_section=np.ones_like))
        assert np.average(events.energy, weights=events.weight) == pytest.approx(5, abs=0.05)
