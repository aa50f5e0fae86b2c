"""The figures in the paper's order, each with what the paper says of it."""

from functools import partial

from nuosc_dnn.detector.kinematics import Correlations
from nuosc_dnn.experiment.event_spectra import EventSpectra
from nuosc_dnn.experiment.resolutions import Resolutions
from nuosc_dnn.plots import paper as layouts
from nuosc_dnn.reco.distributions import Distributions
from nuosc_dnn.reco.history import Losses
from nuosc_dnn.sensitivity.exposure_curves import ExposureCurves
from nuosc_dnn.workflows.paper import findings, oscillation, reconstruction
from nuosc_dnn.workflows.paper.inputs import PaperFigure

_resolutions = partial(PaperFigure, result=Resolutions, draw=layouts.resolution_panels, size=(10.5, 5.2))
_curves = partial(
    PaperFigure, result=ExposureCurves, draw=layouts.exposure_panels, finding=findings.gains, size=(10.5, 7.6)
)

FIGURES = (
    PaperFigure(
        "fig1_correlations",
        "Fig. 1: correlations among the true kinematics",
        "The kinematics of neutrons correlate with those of the particles that can be seen.",
        result=Correlations,
        plan=reconstruction.kinematics,
        draw=layouts.correlation_panel,
        finding=findings.kinematics,
        size=(7.6, 6.2),
    ),
    PaperFigure(
        "fig2_loss",
        "Fig. 2: training and validation loss",
        "It shows the loss on training and on validation events, for beam and for atmospheric neutrinos.",
        result=Losses,
        plan=reconstruction.training,
        draw=layouts.loss_panels,
        finding=findings.training,
        size=(10.5, 4.2),
    ),
    _resolutions(
        "fig3a_beam",
        "Fig. 3a: resolution and bias for beam neutrinos",
        "Calorimetry lies between the CDR and the TDR, and the network is better at all energies. The neutrons' energy "
        "improves it further, to over a factor of two at high energies. Their direction adds nothing.",
        plan=reconstruction.beam,
        finding=findings.resolution,
    ),
    _resolutions(
        "fig3b_atmospheric",
        "Fig. 3b: energy and direction of atmospheric neutrinos",
        "The network improves the energy. It improves the direction only marginally, except at higher energies.",
        plan=reconstruction.atmospheric,
        finding=findings.atmospheric,
    ),
    PaperFigure(
        "fig4_distributions",
        "Fig. 4: reconstructed energy in six true ranges",
        "The network's distributions are narrower than calorimetry's, with less bias and smaller low tails.",
        result=Distributions,
        plan=reconstruction.distributions,
        draw=layouts.distribution_panels,
        finding=findings.distributions,
        size=(10.5, 6.6),
    ),
    PaperFigure(
        "fig5a_spectrum",
        "Fig. 5a: the νμ spectrum",
        "With the network, the oscillation is significantly more pronounced.",
        result=EventSpectra,
        plan=oscillation.spectrum,
        draw=layouts.spectrum_panel,
        finding=findings.spectrum,
        size=(8, 5),
    ),
    _curves(
        "fig5b_sensitivity",
        "Fig. 5b: CP violation and non-maximal θ23",
        "For both, the network is worth about 10% more exposure.",
        plan=partial(oscillation.against_exposure, oscillation.DISCOVERY),
    ),
    _curves(
        "fig6_precision",
        "Fig. 6: precision on Δm²31, θ23, δCP and θ13",
        "θ23 and Δm²31 improve further. In all, the network is worth 10–30% more exposure.",
        plan=partial(oscillation.against_exposure, oscillation.PRECISION),
    ),
    _curves(
        "mass_ordering",
        "The mass ordering",
        "It benefits less, since DUNE reaches 5σ with 100 kt·MW·yr even without the network.",
        plan=partial(oscillation.against_exposure, oscillation.ORDERING),
        size=(10.5, 4.4),
    ),
    _resolutions(
        "fig7_other_generator",
        "Fig. 7: trained on one generator, applied to another",
        "Trained on NuWro and applied to GENIE, the network keeps much of its resolution above 1.5 GeV. It has a bias "
        "of order 10%, which is worse with neutrons. Calorimetry has a like bias unless it sees the neutrons.",
        plan=reconstruction.other_generator,
        finding=findings.other_generator,
    ),
    _resolutions(
        "other_species",
        "Electron neutrinos and antineutrinos",
        "Results for antineutrinos are similar, and for electron neutrinos essentially the same.",
        plan=reconstruction.other_species,
        finding=findings.resolution,
    ),
)
