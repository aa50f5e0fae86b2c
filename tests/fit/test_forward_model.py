"""The compiled forward model against the formula of ``dataset.py``, written out in numpy and scipy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.sparse import csr_array
from scipy.special import ndtr, xlogy

import nuosc_dnn as nd
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.dataset import Beam, Channel, Dataset, Migration, Modifier, Process, Sample, Statistic
from nuosc_dnn.fit.model import Cost, FitModel
from nuosc_dnn.fit.problems import make_batch
from nuosc_dnn.oscillation.cells import Trajectory, TrueCells

PATHS = (Trajectory(np.array([1300.0]), np.array([2.8])), Trajectory(np.array([900.0, 2e3]), np.array([3.0, 5.0])))
CELLS = TrueCells(np.linspace(0.5, 6, 13), PATHS)
EDGES = np.array([0, 0.7, 1.2, 1.6, 2, 2.5, 3, 3.6, 4.5, 5.5, 7, 9.0])
BINS = 2 * (len(EDGES) - 1)
KNOTS = (-2.0, -1.0, 1.5)


def random_experiment(seed, kinds, **sample_fields):
    random = np.random.default_rng(seed)

    def matrix():
        return csr_array(random.random((BINS, len(CELLS))) * (random.random((BINS, len(CELLS))) < 0.4))

    def channel(initial, final, sign, oscillates):
        process = Process(
            Beam("beam"), sign, initial, final, not oscillates, oscillates, 50 * random.random(len(CELLS))
        )
        migration = Migration("matrix", matrix(), random.random(BINS), random.random(len(CELLS)))
        shared, knotted = (0.1 * matrix(),), tuple(0.05 * matrix() for _ in KNOTS)
        modifiers = [
            *(Modifier(Parameter(f"bins{n}", 0.1), "bins", random.random(BINS)) for n in range(3)),
            *(Modifier(Parameter(f"cells{n}", 0.1), "cells", random.random(len(CELLS))) for n in range(10)),
            *(Modifier(Parameter(f"width{n}", 0.2), "response", random.random(BINS), shared) for n in range(2)),
            Modifier(Parameter("spline", 1.0), "response", 0.7, knotted, KNOTS),
            Modifier(Parameter("off", 0.1), "bins", is_on=False),
            Modifier(Parameter(f"scale{sign}", 0.03), "energy"),
            Modifier(Parameter("bins0", 0.1), "energy", 0.3),
        ]
        chosen = tuple(each for each in modifiers if each.acts_on in kinds)
        return Channel("channel", process, migration, random.random(BINS), final == 0, 0.8, chosen)

    channels = channel(1, 0, 1, True), channel(1, 0, -1, True), channel(1, 1, 1, True), channel(1, 1, 1, False)
    axes = {"zenith": np.array([-1.0, 0, 1]), "energy": EDGES}
    fields = {"statistic": Statistic(background_scale=0.9)} | sample_fields
    return nd.Experiment.of("random", (Dataset(CELLS, (Sample("rule", axes, (2, 9), channels, **fields),), (0, 9)),))


def spline_weight(knots, chosen, pull):
    x = np.sort([0, *knots])
    spline, inside = CubicSpline(x, x == knots[chosen], bc_type="natural"), np.clip(pull, x[0], x[-1])
    return spline(inside) + spline(inside, 1) * (pull - inside)


def by_the_formula(experiment, values):
    (sample,) = experiment.datasets[0].samples
    groups = {}
    for channel in sample.channels:
        process, events = channel.process, channel.process.events
        if process.oscillates:
            paths = [(CELLS.energies, path.lengths, path.densities) for path in PATHS]
            chances = np.concatenate(
                [nd.probabilities(experiment.truth, *at, antineutrino=process.sign < 0) for at in paths]
            )
            events = events * chances[:, process.initial, process.final]
        plain = channel.spectrum(events)
        counts, stretch = plain * (1 if channel.is_signal else 0.9), 1.0
        for each in (each for each in channel.modifiers if each.is_on):
            pull = values[each.parameter.name]
            if each.acts_on == "bins":
                counts = counts + pull * each.shape * plain
            elif each.acts_on == "cells":
                counts = counts + pull * (channel.response @ (each.shape * events))
            elif each.acts_on == "energy":
                stretch += pull * each.shape
            for knot, template in enumerate(each.templates):
                counts = counts + each.shape * spline_weight(each.knots, knot, pull) * (template @ events)
        groups[stretch] = groups.get(stretch, 0) + counts.reshape(2, -1)
    cumulative = (
        PchipInterpolator(EDGES, np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)]), axis=1)(EDGES / stretch)
        for stretch, counts in groups.items()
    )
    return np.where(sample.is_fitted, np.diff(sum(cumulative)).ravel(), 0)


def pulled(model, seed):
    pulls = 1.5 * np.random.default_rng(seed).standard_normal(len(model.names))
    pulls[: model.first_nuisance] = 0
    return model.nominal + pulls * np.where(np.isfinite(model.widths), model.widths, 0)


ALL = ("bins", "cells", "response", "energy")


@pytest.mark.parametrize("kinds", [(), *((kind,) for kind in ALL), ALL], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_the_expectation_follows_the_formula(kinds, seed):
    experiment = random_experiment(seed, kinds)
    model = FitModel(experiment)
    x = pulled(model, seed)
    assert "off" not in model.names
    expected = by_the_formula(experiment, dict(zip(model.names, x, strict=True)))
    np.testing.assert_allclose(model.expected(x)[0], expected, rtol=1e-10)


@pytest.mark.parametrize("kind", ["binned", "summed"])
@pytest.mark.parametrize("calibrated_by", [None, "chiMultiExp", "chiSpectrumCalib"])
def test_the_gradient_and_the_curvature_are_those_of_chi2(kind, calibrated_by):
    statistic = Statistic(kind, calibrated_by or "")
    experiment = random_experiment(0, ALL, statistic=statistic, saturation=np.linspace(0, 2, BINS))
    extra = [Modifier(Parameter("bend", 0.02), "energy", np.sin(EDGES))]
    extra += [Modifier(Parameter("calibration", 0.02), "globes_energy")] if calibrated_by else []
    dataset = experiment.datasets[0].with_channels(lambda _, channel: channel.modified(*extra))
    model = FitModel(nd.Experiment.of("random", (dataset,)))
    x, steps = pulled(model, 1), model.space.steps
    cost = Cost(model, make_batch(model, exposure=3.0).objective(0))
    slopes = [(cost(x + step) - cost(x - step)) / 2e-6 for step in 1e-6 * np.diag(steps)]
    np.testing.assert_allclose(cost.gradient(x) * steps, slopes, rtol=1e-5, atol=1e-5)
    # Where the data are the expectation, Gauss–Newton's curvature is exact.
    cost = Cost(model, make_batch(model, x).objective(0))
    bends = [steps * (cost.gradient(x + step) - cost.gradient(x - step)) / 2e-6 for step in 1e-6 * np.diag(steps)]
    np.testing.assert_allclose(cost.expansion(x)[2] * np.outer(steps, steps), bends, rtol=1e-4, atol=1e-4)


def test_a_saturated_bin_stops_gaining_with_the_exposure():
    model = FitModel(random_experiment(0, (), saturation=0.5))
    data, x = model.observed(), model.point(nd.Parameters(theta23=0.6))
    expected = model.expected(x)[0]
    nominal = 2 * np.sum(expected - data + xlogy(data, data) - xlogy(data, expected))
    assert Cost(model, make_batch(model, exposure=6.0).objective(0))(x) == pytest.approx(nominal * 6 / 4)


def test_three_flavours_do_not_oscillate_in_a_near_detector():
    (far,) = random_experiment(0, ALL).datasets
    model = FitModel(nd.Experiment.of("near", (replace(far, cells=replace(CELLS, is_near=True)),)))
    unmixed = FitModel(nd.Experiment.of("far", (far,)).with_truth(theta12=0, theta13=0, theta23=0))
    assert model.layout.strip_rows.size == 0
    np.testing.assert_allclose(model.expected(pulled(model, 0)), unmixed.expected(pulled(unmixed, 0)))


@pytest.mark.parametrize("shift", [-0.05, 0.05])
def test_an_exact_shift_of_the_energy_is_fitted_by_the_energy_scale(dune, shift):
    def smeared(scale, *modifiers):
        def change(sample, channel):
            cells = dune.datasets[0].cells.edges
            energies = np.linspace(cells[:-1], cells[1:], 41)[1::2].T
            widths = 0.1 * energies + 0.1 * np.sqrt(energies)
            matrix = np.diff(ndtr((sample.edges[:, None, None] / scale - energies) / widths), axis=0).mean(axis=-1)
            migration = Migration("gaussian", csr_array(matrix), np.ones(len(sample)), channel.efficiency)
            return replace(channel, migration=migration, coefficient=1.0).modified(*modifiers)

        return nd.Experiment.of("smeared", [dune.datasets[0].with_channels(change)])

    model = smeared(1, Modifier(Parameter("scale", 0.05), "energy"))
    result = nd.chi2(model.with_data(smeared(1 + shift)))
    assert result.nuisances["scale"] == pytest.approx(shift, abs=5e-4)
    assert result.chi2 == pytest.approx(1, abs=0.1)


def test_chi2_has_no_round_off_at_any_number_of_events(dune):
    few, many = (nd.chi2(dune.scaled(x**2), {"theta23": 0.866 + 0.01 / x}, systematics=False).chi2 for x in (1e4, 1e6))
    assert many == pytest.approx(few, rel=1e-4)
