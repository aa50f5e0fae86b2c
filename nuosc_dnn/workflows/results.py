"""Opening a stored result of any kind."""

from pathlib import Path

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.result import Result, read_stored
from nuosc_dnn.detector.kinematics import Correlations
from nuosc_dnn.events.summary import EventSummary
from nuosc_dnn.experiment.event_spectra import EventSpectra
from nuosc_dnn.experiment.rates import Rates
from nuosc_dnn.experiment.resolutions import Resolutions
from nuosc_dnn.fit.best_fit import Fit
from nuosc_dnn.fit.points import Chi2
from nuosc_dnn.reco.card import ModelCard
from nuosc_dnn.reco.distributions import Distributions
from nuosc_dnn.reco.evaluation import Evaluation
from nuosc_dnn.reco.history import Losses
from nuosc_dnn.response.registry import Plugins
from nuosc_dnn.sensitivity.by_bin import Chi2ByBin
from nuosc_dnn.sensitivity.comparison import Comparison
from nuosc_dnn.sensitivity.exposure import ExposureScan, Reach
from nuosc_dnn.sensitivity.exposure_curves import ExposureCurves
from nuosc_dnn.sensitivity.gain_scans import CutScan, DetectorScan
from nuosc_dnn.sensitivity.misfit import MockData
from nuosc_dnn.sensitivity.precision import Precision
from nuosc_dnn.sensitivity.profiles import Contour, Profile
from nuosc_dnn.sensitivity.significance import Significance
from nuosc_dnn.sensitivity.toys import FeldmanCousins, PseudoExperiments
from nuosc_dnn.workflows.check_globes import GlobesCheck
from nuosc_dnn.workflows.friend_tree import FriendTree
from nuosc_dnn.workflows.paper.summary import Paper

RESULT_TYPES: tuple[type[Result], ...] = (
    Chi2,
    Chi2ByBin,
    Comparison,
    Contour,
    Correlations,
    CutScan,
    DetectorScan,
    Distributions,
    Evaluation,
    EventSpectra,
    EventSummary,
    ExposureCurves,
    ExposureScan,
    FeldmanCousins,
    Fit,
    FriendTree,
    GlobesCheck,
    Losses,
    MockData,
    ModelCard,
    Paper,
    Plugins,
    Precision,
    Profile,
    PseudoExperiments,
    Rates,
    Reach,
    Resolutions,
    Significance,
)


def load_result(path: str | Path) -> Result:
    """Open a result that was saved as JSON, whatever its kind. Files from earlier releases open too.

    Args:
        path: A file that a result's ``save`` method wrote, or a command such as ``nuosc compare``.

    Returns:
        The result, of the same type as the one that was saved.

    >>> import nuosc_dnn as nd
    >>> path = getfixture("tmp_path") / "rates.json"
    >>> nd.rates(nd.load_experiment("dune")).save(path)
    >>> isinstance(nd.load_result(path), nd.Rates)
    True
    """
    kind, stored = read_stored(path)
    for result_type in RESULT_TYPES:
        if result_type.__name__ == kind:
            return result_type.from_stored(stored, path)
    if kind is None:
        raise InputError(f"{path}: holds no result")
    raise InputError(f"{path}: holds {kind}, which is no kind of result that this version of nuosc-dnn knows")
