import json
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import nuosc_dnn as nd
from nuosc_dnn.experiment.atmospheric import ENERGY_EDGES, ZENITH_EDGES
from nuosc_dnn.experiment.atmospheric_flux import built_in_flux, read_atmospheric_flux
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.fit.model import FitModel

HONDA = "atmospheric/honda-2015-spl-solmin-aa.d"


@pytest.fixture(scope="module")
def study():
    return nd.load_study("atmospheric").using(detector=nd.Detector())


@pytest.fixture(scope="module")
def known(study):
    return study.experiment.with_known_response()


@pytest.fixture(scope="module")
def toy():
    """Events whose direction is good where their energy is."""
    random = np.random.default_rng(1)
    true, is_good = np.exp(random.uniform(np.log(0.15), np.log(25), 200_000)), random.random(200_000) < 0.5
    reconstructed = true * np.where(is_good, 1, 0.6) * np.exp(0.05 * random.normal(size=len(true)))
    return true, reconstructed, np.where(is_good, 0.1, 0.6) * random.rayleigh(size=len(true)).clip(max=5)


def ordering(experiment):
    return nd.chi2_by_bin(experiment).total


def test_the_totals_are_the_reference(shared, nuosc, tmp_path):
    files = {"flux": HONDA, "earth": "atmospheric/PREM_12layer.dat", "cross_sections": "aedl/dune-tdr/xsec/xsec_cc.dat"}
    settings = {key: str(shared / name) for key, name in files.items()} | {"exposure": 400, "true_energies": [0.2, 20]}
    (tmp_path / "fit.yaml").write_text(json.dumps({"experiment": {"atmospheric": settings}}))
    found, species = json.loads(nuosc("rates", "fit.yaml", "--json").out), ("nue", "numu", "nuebar", "numubar")
    assert [found["interactions"][each] for each in species] == pytest.approx([19855, 25317, 4561, 7098], rel=0.01)
    unoscillated = [found["unoscillated_interactions"][each] for each in species]
    assert unoscillated == pytest.approx([19658, 36153, 4570, 9973], rel=0.01)


def test_the_built_in_flux_is_close_to_the_table(shared):
    table = read_atmospheric_flux(shared / HONDA)
    ratios = built_in_flux(table.energies, table.cosines) / table(table.energies, table.cosines)
    assert np.abs(ratios - 1).max() < 0.1


@pytest.mark.parametrize("name", ["bartol-2004-sno-solmax-aa.d", "frj-ally-20-12-solmin.d.gz"])
def test_other_sites_agree_above_the_geomagnetic_cut_off(shared, name):
    at = np.array([10.0, 20.0]), np.linspace(-0.9, 0.9, 7)
    assert read_atmospheric_flux(shared / "atmospheric" / name)(*at) == pytest.approx(built_in_flux(*at), rel=0.4)


@pytest.mark.parametrize("lines", [0, 103 * 19, 103 * 20 - 5])
def test_a_flux_that_is_cut_short_is_refused(shared, tmp_path, lines):
    (tmp_path / "flux.d").write_text("\n".join((shared / HONDA).read_text().splitlines()[:lines]))
    with pytest.raises(nd.InputError, match=r"cut short|Honda's layout"):
        read_atmospheric_flux(tmp_path / "flux.d")


def test_the_response_is_that_of_events_turned_one_by_one(known, toy):
    true, reconstructed, angle = toy
    setup = known.with_response(nd.response_from_energies(true, reconstructed, angle=angle)).setups[0]
    channel, grid = setup.dataset.samples[0].channels[0], setup.atmosphere.grid()
    row, cell = 12, np.searchsorted(grid.cells.edges, 4.0)
    found = channel.migration.matrix.toarray()[:, row * len(grid.cells.energies) + cell]
    (cosine,), random = grid.cosines[row], np.random.default_rng(2)
    turned = cosine * np.cos(angle) + np.sqrt(1 - cosine**2) * np.sin(angle) * np.cos(
        random.uniform(0, np.pi, len(true))
    )
    energies = reconstructed / true * random.uniform(*grid.cells.edges[cell : cell + 2], len(true))
    edges = setup.along_energy.samples[0].channels[0].migration.unbinned.edges
    expected = np.histogram2d(turned, energies, [ZENITH_EDGES, edges])[0].ravel() / len(true)
    assert np.abs(found - expected).sum() < 0.08


def test_the_fit_sees_the_same_events_as_the_rates_and_the_sketches(known):
    model, setup = FitModel(known), known.setups[0]
    for dataset in (setup.dataset, setup.sketch()):
        spectra = Spectra(dataset, known.truth)
        expected = np.concatenate([spectra.expected(each) for each in dataset.samples])
        assert model.expected(model.nominal)[0] == pytest.approx(expected, rel=2e-3, abs=0.02)
    assert len(expected) == 2 * (len(ENERGY_EDGES) - 1) * (len(ZENITH_EDGES) - 1)


def test_doubling_the_grid_moves_the_ordering_by_under_one_percent(known):
    finer = known.with_setups(lambda setup: replace(setup, fineness=2.0))
    assert ordering(finer) == pytest.approx(ordering(known), rel=0.01)


def test_best_doubles_the_exposure_for_the_ordering(study, known):
    assert ordering(study.with_response("best").with_known_response()) > ordering(known.scaled(2))


def test_calorimetry_is_the_own_response(study, known):
    assert ordering(study.with_response("calorimetric").with_known_response()) == pytest.approx(ordering(known))


def test_the_own_response_is_as_uncertain_as_any_other(study):
    names = FitModel(study.experiment).names
    assert {"angle_nu", "angle_nubar_slope", "scale"} <= set(names) and len(study.experiment.datasets) == 1
    assert FitModel(study.with_response("calorimetric")).names == names
    assert all(
        each.startswith("atmospheric_") for each in FitModel(study.using(known_response=True).experiment).names[7:]
    )


def test_a_beam_and_the_atmosphere_each_get_their_own_response(study, dune):
    both = replace(study, experiment=dune + study.experiment).with_response("calorimetric")
    assert [setup.swaps[-1].response.simulation.atmospheric for setup in both.setups] == [False, True]
    with pytest.raises(nd.InputError, match="atmospheric=True"):
        study.experiment.with_response(nd.response("calorimetric"))


def test_a_sterile_neutrino_takes_events_away(known):
    def neutral(experiment):
        return nd.rates(experiment).channel("numu_like_numu_to_nc").reconstructed.sum()

    sterile = known.with_physics("sterile", dm41=10, theta24=0.3)
    assert 0.8 < neutral(sterile) / neutral(known) < 0.95


def test_directions_are_saved_with_their_response(known, toy, tmp_path):
    response = nd.response_from_energies(*toy[:2], angle=toy[2])
    nd.save_response(response, tmp_path / "mine.npz")
    first, second = (
        nd.rates(known.with_response(each)) for each in (response, nd.load_response(tmp_path / "mine.npz"))
    )
    assert first.detectors[0].rules[0].signal == pytest.approx(second.detectors[0].rules[0].signal)
    with pytest.raises(nd.InputError, match="radians"):
        nd.response_from_energies(*toy[:2], angle=np.degrees(toy[2]))


def test_a_table_gives_the_directions_of_its_arrays(toy, tmp_path):
    true, reconstructed, angle = (each[:20_000] for each in toy)
    labels = np.where(np.arange(len(true)) < 7000, 7, angle < 0.3)  # the chunks meet the classes in another order
    columns = np.transpose([true, reconstructed, np.cos(angle), labels])
    np.savetxt(tmp_path / "events.csv", columns, delimiter=",", header="Ev,Erec,cosine,kind", comments="")
    options = {"file": tmp_path / "events.csv", "true_energy": "Ev", "reco_energy": "Erec", "event_class": "kind"}
    read = nd.response("columns", **options, angle="arccos(cosine)", compute=nd.Compute(chunk_size=5000))
    given = nd.response_from_energies(true, reconstructed, angle=angle, classes=labels)
    assert np.array_equal(read.directions["nue"].weights, given.directions["nue"].weights)
    with pytest.raises(nd.InputError, match="radians"):
        nd.response("columns", **options, angle="57.3 * arccos(cosine)")


def test_the_ordering_shows_in_electrons_from_below(known):
    found = nd.chi2_by_bin(known)
    electrons, axes = found.rules[0], Figure().subplots(3)
    row, column = np.unravel_index(electrons.chi2.argmax(), electrons.chi2.shape)
    assert ZENITH_EDGES[row] < -0.5 and 2 < ENERGY_EDGES[column] < 9
    assert 0.8 * found.total < sum(each.chi2.sum() for each in found.rules) < found.total
    drawn = (
        nd.plots.oscillogram(known, ax=axes[0]),
        nd.plots.zenith_spectrum(known, ax=axes[1]),
        nd.plots.sensitivity_map(found, ax=axes[2]),
    )
    assert all(each.collections[0].get_array().max() > 0 for each in drawn)


def test_an_export_is_refused(known, tmp_path):
    with pytest.raises(nd.InputError, match="no zenith"):
        nd.write_aedl(known, tmp_path / "out")
