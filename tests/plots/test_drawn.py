"""Plots, judged by the lines, bars and words that they draw."""

from dataclasses import replace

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
        return nd.plots.spectrum(experiments, "nue_app", new_axes()).texts[0].get_text().replace("\n", " ")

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


def small_print(place):
    return place.get_supxlabel() if isinstance(place, Figure) else place.texts[-1].get_text().replace("\n", " ")


def test_a_plot_names_the_detector_of_a_response_that_only_one_curve_has(dune):
    ideal = dune.with_response(nd.response("calorimetric", detector=nd.Detector.paper())).with_known_response()
    stated = small_print(nd.plots.spectrum({"own": dune, "ideal": ideal}, "nue_app", new_axes()))
    assert stated == "DUNE-like (built in), 624 kt·MW·yr, normal ordering, idealised detector simulation"
    assert small_print(nd.plots.event_spectra(nd.event_spectra({"own": dune, "ideal": ideal}), new_axes())) == stated


def test_the_papers_figures_name_their_detector():
    events, detector = nd.read_events()[:3000], nd.Detector.paper("energy")
    found = nd.resolutions({"mine": nd.evaluate(events, "calorimetric", detector)})
    assert small_print(nd.plots.resolution_panels(found, Figure())) == "Beam neutrinos, idealised detector simulation"
    found = nd.energy_distributions(
        events, {"mine": "calorimetric"}, [(1, 2)], nd.Detector.realistic().without("michel")
    )
    assert small_print(nd.plots.distribution_panels(found, Figure())) == "Custom detector simulation"


def test_an_oscillogram_states_its_ordering_and_no_exposure():
    sky = nd.load_experiment("atmospheric").with_truth(dm31=-0.0025)
    stated = small_print(nd.plots.oscillogram(sky, ax=new_axes()))
    assert stated.startswith("Inverted ordering") and "kt" not in stated


def test_a_profile_of_new_physics_has_a_subscript_and_the_line_of_its_limit(dune):
    ax = nd.plots.profile(nd.profile(dune.with_physics("nsi"), "eps_etau", [0, 0.04]), new_axes())
    assert ax.get_xlabel() == "$ε_{eτ}$"
    assert 2.706 in [line.get_ydata()[0] for line in ax.lines[1:]]


def test_a_fit_to_data_states_no_true_ordering_and_its_phase_axis_spans_only_the_scan(dune):
    measured = dune.with_data(dune.with_truth(theta23="43deg"))
    ax = nd.plots.profile(nd.profile(measured, "delta_cp", ["-270deg", "-90deg", "90deg"]), new_axes())
    assert small_print(ax).endswith("fit to data")
    assert ax.get_xlim() == pytest.approx((-270, 90))


def test_a_long_footnote_stays_within_the_figure(dune):
    figure = Figure(figsize=(4, 3), layout="constrained")
    ax = nd.plots.spectrum(replace(dune, name=" + ".join(["far_detector.glb"] * 9)), "nue_app", figure.subplots())
    figure.draw_without_rendering()
    box = ax.texts[0].get_window_extent()
    assert box.x0 >= 0 and box.x1 <= figure.bbox.width and box.y0 >= 0
