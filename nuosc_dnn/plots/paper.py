"""The layouts of the paper's figures. Each draws a result on a whole matplotlib figure, and returns that."""

from matplotlib.figure import Figure

from nuosc_dnn.detector.kinematics import Correlations
from nuosc_dnn.experiment.event_spectra import EventSpectra
from nuosc_dnn.experiment.resolutions import Resolutions
from nuosc_dnn.plots.labels import conditions, footnote
from nuosc_dnn.plots.oscillation import event_spectra, exposure_panel
from nuosc_dnn.plots.reconstruction import correlations, energy_distribution, loss, resolution, resolution_conditions
from nuosc_dnn.plots.style import legend_above, styled, text
from nuosc_dnn.reco.distributions import Distributions
from nuosc_dnn.reco.history import Losses
from nuosc_dnn.sensitivity.exposure_curves import ExposureCurves


def figure_or_new(figure: Figure | None) -> Figure:
    if figure is not None:
        return figure
    from matplotlib import pyplot

    return pyplot.figure(figsize=(10, 6.5))


@styled
def correlation_panel(result: Correlations, figure: Figure | None = None) -> Figure:
    figure = figure_or_new(figure)
    correlations(result, figure.subplots())
    return figure


@styled
def loss_panels(result: Losses, figure: Figure | None = None) -> Figure:
    """Draw the loss of each network against the epoch, side by side.

    Args:
        result: A result of ``losses``.
        figure: The figure to draw in. By default, a new one is made.

    Returns:
        The figure.

    Examples:
        >>> import nuosc_dnn as nd
        >>> figure = nd.plots.loss_panels(nd.losses({"Network": "paper"}))
    """
    figure = figure_or_new(figure)
    panels = figure.subplots(1, len(result.networks), squeeze=False)[0]
    for ax, (name, card) in zip(panels, result.networks.items(), strict=True):
        loss(card, ax).set_title(text(name))
    return figure


@styled
def resolution_panels(result: Resolutions, figure: Figure | None = None) -> Figure:
    """Draw the energy resolution, and beside it the angular resolution for atmospheric events or else the bias.

    Args:
        result: A result of ``resolutions``.
        figure: The figure to draw in. By default, a new one is made.

    Returns:
        The figure.

    Examples:
        >>> import nuosc_dnn as nd
        >>> found = nd.evaluate(None, "calorimetric")
        >>> figure = nd.plots.resolution_panels(nd.resolutions({"Calorimetry": found}))
    """
    figure = figure_or_new(figure)
    quantities = "resolution", "angle_68" if result.curves("angle_68") else "bias"
    for ax, quantity in zip(figure.subplots(1, 2), quantities, strict=True):
        resolution(result, quantity, ax, legend=False)
    footnote(figure, resolution_conditions(result))
    return legend_above(figure, 4 if max(map(len, result.evaluations)) < 20 else 3)


@styled
def distribution_panels(result: Distributions, figure: Figure | None = None) -> Figure:
    """Draw the distribution of the reconstructed energy, with a panel for each range of true energy.

    Args:
        result: A result of ``energy_distributions``.
        figure: The figure to draw in. By default, a new one is made.

    Returns:
        The figure.

    Examples:
        >>> import nuosc_dnn as nd
        >>> found = nd.energy_distributions(None, {"Calorimetry": "calorimetric"})
        >>> figure = nd.plots.distribution_panels(found)
    """
    figure, columns = figure_or_new(figure), min(len(result.ranges), 3)
    for index in range(len(result.ranges)):
        ax = figure.add_subplot(-(-len(result.ranges) // columns), columns, index + 1)
        energy_distribution(result, index, ax, legend=False)
    footnote(figure, conditions([result.provenance]))
    return legend_above(figure, 3)


@styled
def spectrum_panel(result: EventSpectra, figure: Figure | None = None) -> Figure:
    figure = figure_or_new(figure)
    event_spectra(result, figure.subplots())
    return figure


@styled
def exposure_panels(result: ExposureCurves, figure: Figure | None = None) -> Figure:
    """Draw sensitivities against the exposure, with a panel for each case and the gains in its legend.

    Args:
        result: A result of ``exposure_curves``.
        figure: The figure to draw in. By default, a new one is made.

    Returns:
        The figure.

    Examples:
        >>> import nuosc_dnn as nd
        >>> dune, network = nd.load_experiment("dune"), nd.response("paper")
        >>> curves = nd.exposure_curves({"DUNE": dune}, {"Network": network}, ["dm31"], [100, 600])
        >>> figure = nd.plots.exposure_panels(curves)
    """
    figure, columns = figure_or_new(figure), min(len(result.panels), 2)
    for number, panel in enumerate(result.panels, start=1):
        exposure_panel(panel, figure.add_subplot(-(-len(result.panels) // columns), columns, number))
    records = (scan.provenance for panel in result.panels for scan in panel.scans.values())
    footnote(figure, f"{conditions(records, varied='exposure')}. Each response is taken as known.")
    return legend_above(figure, 5)
