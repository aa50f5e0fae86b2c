"""Plots, judged by the lines, bars and words that they draw."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import nuosc_dnn as nd
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.plots.comparison import gain_panels
from nuosc_dnn.plots.labels import response_name
from nuosc_dnn.plots.spectra import spectrum_panels


def new_axes():
    return Figure().subplots()


def test_a_gaussian_response_is_drawn_with_its_width(dune):
    smeared = dune.with_response(nd.response("gaussian", resolution=0.1))
    energies, widths = nd.plots.response(smeared, "numu_dis", new_axes()).lines[0].get_data()
    assert widths[(energies > 2) & (energies < 5)] == pytest.approx(10, abs=1)


def test_half_of_the_signal_is_reconstructed_below_the_drawn_bias(dune):
    energies, biases = nd.plots.response(dune, "numu_dis", new_axes(), quantity="bias").lines[0].get_data()
    dataset, place = dune.far_detector, np.searchsorted(energies, 4)
    sample, cell = dataset.rules()["numu_dis"][0], np.searchsorted(dataset.cells.energies, energies[place])
    spectra, signal = Spectra(dataset, dune.truth), (each for each in sample.channels if each.is_signal)
    events = sum(each.response.toarray()[:, cell] * spectra.interactions(each.process)[cell] for each in signal)
    below = np.interp(energies[place] * (1 + biases[place] / 100), sample.edges[1:], events.cumsum())
    assert below / events.sum() == pytest.approx(0.5)


def test_the_areas_of_a_spectrum_are_the_events_and_the_backgrounds(dune):
    ax, sample = nd.plots.spectrum(dune, "nue_app", new_axes()), dune.far_detector.rules()["nue_app"][0]
    spectra = Spectra(dune.far_detector, dune.truth)
    energies, heights = ax.lines[0].get_data()
    stacks = {each.get_label(): each.get_data() for each in ax.patches}
    background = sum(np.diff(each.edges) @ (each.values - each.baseline) for each in stacks.values())
    assert np.diff(energies) @ heights[1:] == pytest.approx(spectra.expected(sample)[sample.is_fitted].sum())
    assert background == pytest.approx(spectra.background(sample)[sample.is_fitted].sum())
    assert {"Neutral current", r"$\nu_e$ charged current"} <= set(stacks)
    assert ax.get_title() == r"$\nu_e$ appearance"


def test_twice_the_exposure_has_a_ratio_of_two_and_the_near_detector_has_no_panel(dune):
    both, figure = dune.with_near_detector(), Figure()
    spectrum_panels({"once": both, "twice": both.scaled(2)}, "", figure)
    assert len(figure.axes) == 8
    for ax in figure.axes[1::2]:
        ratios = ax.lines[1].get_ydata()
        assert [np.nanmin(ratios), np.nanmax(ratios)] == pytest.approx([2, 2])


def test_a_plot_states_only_the_conditions_that_its_curves_share(dune):
    def stated(experiments):
        return nd.plots.spectrum(experiments, "nue_app", new_axes()).texts[0].get_text()

    assert stated(dune.scaled(0.5)).endswith(f"{dune.exposure / 2:.4g} kt·MW·yr, normal ordering")
    assert "inverted ordering" in stated(dune.with_truth(dm31=-0.0025))
    assert "kt" not in stated({"once": dune, "twice": dune.scaled(2)})


def test_a_gain_that_systematics_limit_has_its_own_panel(dune):
    result, figure = nd.compare(dune, {"best": dune.scaled(2)}, figures=["cp_violation", "dm31"]), Figure()
    found = result.gains["best"]
    found["cp_violation"] = found["cp_violation"].model_copy(update={"baseline_slope": 0.7})
    found["dm31"] = found["dm31"].model_copy(update={"baseline_slope": 0.3, "gain": 3.0})
    gain_panels(result, figure)
    (plain,), (limited,) = (ax.patches for ax in figure.axes)
    assert [plain.get_height(), limited.get_height()] == pytest.approx([100, 300], abs=1)
    assert limited.get_hatch() and not plain.get_hatch()
    assert figure.axes[0].get_ylim()[1] < 150
    assert [each.get_text() for each in figure.legends[0].texts] == ["best"]  # the user's, and not the one we ship


def test_a_shipped_response_has_a_plain_name():
    record = nd.Provenance(settings={"responses": {"calorimetric": {"plugin": "calorimetric"}}})
    assert response_name("calorimetric", record) == "Calorimetry"


def test_mock_data_draws_each_shift_against_the_true_phase():
    found = nd.mock_data("dune", "calorimetric", proton_energy_moved=0.2, points=3, known_response=True)
    lines = {each.get_label(): each.get_data() for each in nd.plots.mock_data(found, new_axes()).lines}
    phases, shifts = lines[r"$\Delta m^2_{31}$"]
    assert phases == pytest.approx([-180, 0, 180])
    assert shifts == pytest.approx(found.shift_sigma["dm31"])
    assert len(lines) == 3
