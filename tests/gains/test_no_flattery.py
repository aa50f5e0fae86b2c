"""No worse estimator gains more, and input that would flatter a gain is refused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

import nuosc_dnn as nd

pytestmark = pytest.mark.filterwarnings("ignore::nuosc_dnn.NuoscWarning")

FIGURES = ["cp_violation", "non_maximal", "dm31"]
SIZE = 60_000
RANDOM = np.random.default_rng(11)
TRUE = np.exp(RANDOM.uniform(np.log(0.15), np.log(20), SIZE))
NEUTRINO = RANDOM.choice([12, -12, 14, -14], SIZE)
WIDTH = RANDOM.choice([0.04, 0.07, 0.15], SIZE, p=[0.35, 0.35, 0.3])
RECO = TRUE * RANDOM.lognormal(0, WIDTH)
IS_HARD = WIDTH > 0.1


def response(reconstructed=RECO, rows=slice(None), **options):
    return nd.response_from_energies(TRUE[rows], reconstructed[rows], neutrino=NEUTRINO[rows], **options)


@pytest.fixture(scope="module")
def gains(dune):
    def over(other, baseline=None):
        return nd.compare(dune, {"other": other}, baseline=baseline, figures=FIGURES).gains["other"].values()

    return over


@pytest.fixture
def table(tmp_path):
    def read(name="events.csv", scale=1, **options):
        columns = np.c_[scale * TRUE, scale * RECO, NEUTRINO, WIDTH]
        np.savetxt(tmp_path / name, columns, "%.6g", header="true reco pdg width")
        roles = {"true_energy": "true", "reco_energy": "reco", "flavour": "pdg"}
        return nd.response("columns", file=tmp_path / "*.csv", **roles | options)

    return read


def signal(experiment):
    return np.array([rule.signal.sum() for rule in nd.rates(experiment).detectors[0].rules])


@pytest.mark.parametrize("code", [0, 9999, 300])
def test_events_with_a_code_for_their_energy_are_lost(dune, gains, code):
    losing = response(np.where(IS_HARD, code, RECO))
    assert signal(dune.with_response(losing)) / signal(dune) == pytest.approx(0.7, abs=0.015)
    assert all(each.gain < -0.15 for each in gains(losing, baseline=response()))


def test_rows_that_select_rejects_are_lost_and_those_that_generated_rejects_are_not(dune, table):
    kept = signal(dune.with_response(table(select="width < 0.05"))) / signal(dune)
    assert kept == pytest.approx(0.35, abs=0.02)
    assert signal(dune.with_response(table(generated="width < 0.05"))) == pytest.approx(signal(dune), rel=0.01)


@pytest.mark.parametrize("change", [lambda e: e / 2, lambda e: e + 0.5, np.sqrt, np.square, np.log1p])
def test_a_rising_function_of_the_energy_gains_the_same(gains, change):
    for before, after in zip(gains(response()), gains(response(change(RECO))), strict=True):
        assert after.gain == pytest.approx(before.gain, abs=0.02)


@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.sampled_from(["blur", "lose", "misplace", "classes"]), st.floats(0.02, 0.5), st.integers(0, 99))
def test_blurring_losing_or_noise_classes_never_raise_a_gain(gains, harm, size, seed):
    random = np.random.default_rng(seed)
    is_hit = random.random(SIZE) < size
    worse = {
        "blur": lambda: response(RECO * random.lognormal(0, size / 3, SIZE)),
        "lose": lambda: response(RECO * ~is_hit),
        "misplace": lambda: response(np.where(is_hit, random.choice([0.1, 0.3, 30]), RECO)),
        "classes": lambda: response(classes=random.integers(2 + int(60 * size), size=SIZE)),
    }[harm]()
    assert all(each.gain < 2 * each.gain_error for each in gains(worse, baseline=response()))


def test_classes_that_are_too_thin_are_merged(dune, gains):
    labels = np.arange(500) % 32
    plain, thin = (nd.response_from_energies(TRUE[:500], RECO[:500], classes=each) for each in (None, labels))
    assert "32 event classes were merged" in " ".join(dune.with_response(thin).notes)
    assert all(abs(each.gain) < 1e-3 for each in gains(thin, baseline=plain))


def drawn_from(experiment, channel_name, size=200_000):
    """True and reconstructed energies that follow one of the experiment's own matrices."""
    (dataset,), random = experiment.datasets, np.random.default_rng(3)
    matrix = next(each for each in dataset.channels() if each.name == channel_name).migration.matrix.toarray()
    true = np.exp(random.uniform(np.log(0.25), np.log(20), size))
    columns, edges = np.searchsorted(dataset.cells.edges, true) - 1, dataset.samples[0].edges
    bins = (matrix.cumsum(axis=0)[:, columns] < random.random(size) * matrix.sum(axis=0)[columns]).sum(axis=0)
    return true, edges[bins] + random.random(size) * np.diff(edges)[bins]


def test_one_species_changes_only_itself_unless_it_is_asked_to_stand_in(dune, gains):
    events = drawn_from(dune, "FHC_app_osc_nue")
    alone, standing_in = (nd.response_from_energies(*events, neutrino=12, stand_in=each) for each in (False, True))
    assert (list(alone.kernels), list(standing_in.kernels)) == (["nue"], ["nue", "numu"])
    assert all(abs(each.gain) < 0.01 for each in gains(alone))
    assert max(each.gain for each in gains(standing_in)) > 0.1


def test_one_file_in_mev_is_refused_by_name(table):
    table("a.csv")
    table("c.csv")
    with pytest.raises(nd.InputError, match=r"b\.csv: most true energies are over 150 GeV"):
        table("b.csv", scale=1000)


def test_a_formula_at_the_centres_of_wide_bins_must_be_declared_and_then_gains_what_it_should(dune, gains):
    true_edges, reco_edges = np.arange(0, 20.1, 0.5), np.arange(0, 30, 0.05)
    centers = true_edges[1:] - 0.25
    columns = np.diff(ndtr((reco_edges[:, None] - centers) / (0.15 * np.sqrt(centers))), axis=0)

    def as_response(true_bins):
        return nd.Response.for_all(nd.MigrationMatrix.from_counts(columns, true_edges, reco_edges, true_bins=true_bins))

    with pytest.raises(nd.InputError, match="true_bins to `events`"):
        dune.with_response(as_response(None))
    formula = nd.response("gaussian", resolution="15%/sqrt(E)")
    assert all(abs(each.gain) < 0.02 for each in gains(as_response("centres"), baseline=formula))


def test_classes_that_know_the_true_sign_must_be_confirmed(table):
    for leak in ("pdg > 0", "pdg", "(pdg > 0) + 2 * (width > 0.1)"):
        with pytest.raises(nd.InputError, match="classes_know_sign"):
            table(event_class=leak)
    assert table(event_class="pdg > 0", classes_know_sign=True).has_classes
    assert table(event_class="(pdg > 0) != (width > 0.1)").has_classes  # right for 70% of the events


def test_a_meaningless_cut_gains_nothing_over_calorimetry(gains):
    sideways = nd.Cut("px", lambda seen, estimate: seen.lepton.momentum[:, 0], [0])
    for each in gains(nd.response_from_estimator("calorimetric", cuts=[sideways])):
        assert each.rival == "calorimetric"
        assert abs(each.gain_over_calorimetric) < 0.01
        assert each.gain_over_calorimetric_classes < -0.03


def test_a_sum_of_experiments_has_one_answer_in_either_order(dune):
    swapped, longer = dune.with_response(nd.response("calorimetric")), dune.scaled(3)
    sums = {"first": swapped + longer, "last": longer + swapped}
    first, last = (each["dm31"] for each in nd.compare(dune + longer, sums, figures=["dm31"]).gains.values())
    assert first.gain_error > 0
    assert (first.gain, first.gain_error) == pytest.approx((last.gain, last.gain_error), abs=2e-4)
    assert first.gain_over_calorimetric == last.gain_over_calorimetric == 0


def test_a_systematic_that_is_added_after_the_swap_counts_in_the_error(dune):
    plain, cautious = dune, dune.with_systematic("resolution", 0.3)
    late = dune.with_response(response()).with_systematic("resolution", 0.3)
    pairs = (cautious, late), (cautious, cautious.with_response(response())), (plain, plain.with_response(response()))
    after, before, without = (nd.compare(a, {"b": b}, figures=["theta23"]).gains["b"]["theta23"] for a, b in pairs)
    assert after.gain_error == pytest.approx(before.gain_error, rel=1e-6)
    assert after.gain_error != pytest.approx(without.gain_error, rel=0.02)


@pytest.mark.parametrize("shift", [0.05, -0.05, 0.03])
def test_an_exact_shift_of_the_energy_costs_only_its_prior(dune, shift):
    def with_gaussian(scale):
        return dune.with_response(nd.response("gaussian", resolution=0.1 * scale, bias=scale - 1), channels="*")

    fit = nd.fit(with_gaussian(1).with_systematic("energy_scale", 0.05).with_data(with_gaussian(1 + shift)))
    assert fit.best["energy_scale"] == pytest.approx(shift, abs=0.001)
    assert fit.chi2 == pytest.approx((shift / 0.05) ** 2, abs=0.05)


@pytest.mark.parametrize("change", [0.2, -0.2])
def test_another_resolution_costs_only_its_prior(dune, change):
    def with_gaussian(width):
        return dune.with_response(nd.response("gaussian", resolution=width), channels="*")

    fit = nd.fit(with_gaussian(0.12).with_systematic("resolution", 0.2).with_data(with_gaussian(0.12 * (1 + change))))
    assert fit.best["resolution"] == pytest.approx(change, abs=0.03)
    assert fit.chi2 < 1.3
