"""Maps in energy × zenith: probabilities, events, and where a sensitivity comes from."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.experiment.dataset import FLAVOURS
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.oscillation.oscillogram import oscillogram as probabilities
from nuosc_dnn.plots.labels import conditions, footnote, notation, rule_name, true_values
from nuosc_dnn.plots.style import axes_or_new, styled
from nuosc_dnn.sensitivity.by_bin import Chi2ByBin

_SYMBOLS = dict(zip(FLAVOURS, ("e", r"\mu", r"\tau"), strict=True))
_NOT_ATMOSPHERIC = "{} has no atmospheric detector"


def _map(ax: Axes | None, energies: Array, cosines: Array, values: Array, kind: str, label: str, **scale: Any) -> Axes:
    ax = axes_or_new(ax)
    mesh = ax.pcolormesh(energies, cosines, values, cmap="viridis", vmin=0, rasterized=True, **scale)
    ax.figure.colorbar(mesh, ax=ax, label=label)
    ax.set(xscale="log", xlabel=f"{kind} energy [GeV]", ylabel=f"{kind} " r"$\cos\theta_z$")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    return ax


@styled
def oscillogram(
    experiment: Experiment,
    initial: str = "numu",
    final: str = "nue",
    antineutrino: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw one oscillation probability against energy and zenith angle, for neutrinos that come from below.

    Args:
        experiment: An atmospheric experiment, whose true parameters and model of the Earth are used.
        initial: The flavour at production: ``nue``, ``numu`` or ``nutau``.
        final: The flavour at the detector.
        antineutrino: Whether to draw the probability for antineutrinos.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> sky = nd.load_experiment("atmospheric")
        >>> ax = nd.plots.oscillogram(sky, "numu", "nue")
    """
    atmosphere = next((setup.atmosphere for setup in experiment.setups if setup.atmosphere), None)
    if atmosphere is None:
        raise InputError(_NOT_ATMOSPHERIC.format(experiment.name))
    for name in {initial, final} - set(FLAVOURS):
        raise unknown_name("flavour", name, FLAVOURS)
    low, high = atmosphere.true_energies
    energies, cosines = np.geomspace(max(low, high / 40), high, 1001), np.linspace(-1, 0.1, 601)
    values = probabilities(experiment.truth, energies[1::2], cosines[1::2], atmosphere.earth, antineutrino=antineutrino)
    chosen = values[..., FLAVOURS.index(initial), FLAVOURS.index(final)]
    nu = r"\bar\nu" if antineutrino else r"\nu"
    label = rf"$P({nu}_{_SYMBOLS[initial]} \to {nu}_{_SYMBOLS[final]})$"
    ax = _map(ax, energies[::2], cosines[::2], chosen, "True", label, vmax=1)
    # A probability depends on neither the exposure nor the detector.
    ordering = "Normal" if experiment.truth.dm31 > 0 else "Inverted"
    footnote(ax, f"{ordering} ordering, {true_values(experiment.truth)}, Earth in {len(atmosphere.earth.radii)} shells")
    return ax


@styled
def zenith_spectrum(experiment: Experiment, rule: str = "numu_like", ax: Axes | None = None) -> Axes:
    """Draw the expected events of an atmospheric sample against energy and zenith angle.

    Args:
        experiment: An atmospheric experiment. Its event classes are added up.
        rule: The name of the sample.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> sky = nd.load_experiment("atmospheric")
        >>> ax = nd.plots.zenith_spectrum(sky, "nue_like")
    """
    dataset = next((setup.dataset for setup in experiment.setups if setup.atmosphere), None)
    if dataset is None:
        raise InputError(_NOT_ATMOSPHERIC.format(experiment.name))
    if rule not in (rules := dataset.rules()):
        raise unknown_name("rule", rule, rules)
    spectra, (cosines, energies) = Spectra(dataset, experiment.truth), rules[rule][0].axes.values()
    sizes = np.outer(np.diff(cosines), np.diff(np.log(energies)))
    events = np.sum([spectra.expected(each) for each in rules[rule]], axis=0).reshape(sizes.shape)
    ax = _map(ax, energies, cosines, events / sizes, "Reconstructed", r"Events / ($\Delta\ln E\;\Delta\cos\theta_z$)")
    ax.set_title(rule_name(rule))
    footnote(ax, conditions([experiment.record()]))
    return ax


@styled
def sensitivity_map(result: Chi2ByBin, rule: str = "nue_like", ax: Axes | None = None) -> Axes:
    """Draw what each bin of an atmospheric sample contributes to a Δχ².

    Args:
        result: A result of ``chi2_by_bin``.
        rule: The name of the sample.
        ax: The axes to draw in. By default, a new figure is made.

    Returns:
        The axes.

    Examples:
        >>> import nuosc_dnn as nd
        >>> sky = nd.load_experiment("atmospheric")
        >>> ax = nd.plots.sensitivity_map(nd.chi2_by_bin(sky))
    """
    if not (rules := {each.name: each for each in result.rules if len(each.axes) == 2}):
        raise InputError(_NOT_ATMOSPHERIC.format(result.experiment))
    if rule not in rules:
        raise unknown_name("rule", rule, rules)
    (cosines, energies), chi2 = rules[rule].axes.values(), rules[rule].chi2
    ax = _map(ax, energies, cosines, chi2, "Reconstructed", f"{notation(result.title)}: Δχ² in the bin")
    ax.set_title(f"{rule_name(rule)}: Δχ² = {chi2.sum():.1f}, of {result.total:.1f} in all")
    footnote(ax, conditions([result.provenance]))
    return ax
