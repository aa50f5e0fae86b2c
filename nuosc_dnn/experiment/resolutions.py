"""The resolutions of estimators, beside those that experiments assume in their smearing matrices."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.reco.evaluation import Evaluation
from nuosc_dnn.response.histograms import overlaps
from nuosc_dnn.response.matrix import MigrationMatrix

_TABLES = {
    "resolution": ("Resolution: standard deviation of E_reco/E_true [%]", 100),
    "bias": ("Bias: mean of E_reco/E_true − 1 [%]", 100),
    "angle_68": ("Angle to the true direction that holds 68% of events [°]", np.degrees(1)),
}


def number(value: float, error: float | None = None, sign: str = "") -> str:
    """Format a value and its error with one decimal, or with two where the error needs them."""
    decimals = 2 if error and error < 0.095 else 1
    return f"{value:{sign}z.{decimals}f}".replace("-", "−") + (f" ± {max(error, 0.01):.{decimals}f}" if error else "")


class MatrixResolution(Record):
    """The resolution and bias of a migration matrix, defined as in an ``Evaluation``.

    They are taken at the centres of its bins, whose widths therefore add to the resolution.
    """

    resolution: StoredArray
    bias: StoredArray


class Resolutions(Result):
    """Energy resolutions side by side, as ``resolutions`` gives them.

    Attributes:
        bins: The edges of the bins of true energy, in GeV.
        evaluations: The evaluation of each estimator, by name.
        matrices: The resolution and bias of each experiment's migration matrix, by name.
    """

    bins: StoredArray
    evaluations: dict[str, Evaluation]
    matrices: dict[str, MatrixResolution]

    def curves(self, quantity: str) -> dict[str, tuple[Array, Array | None]]:
        """Give one quantity's values and errors, for each estimator and matrix that has it. A matrix has no errors.

        Args:
            quantity: The name of a field of ``Evaluation``, such as ``resolution`` or ``bias``.

        >>> import nuosc_dnn as nd
        >>> found = nd.resolutions({"calorimetry": nd.evaluate(None, "calorimetric", bins=(2, 3))})
        >>> values, errors = found.curves("resolution")["calorimetry"]
        >>> bool(errors[0] < values[0] < 0.25)
        True
        """
        return {
            name: (values, getattr(each, f"{quantity}_error", None))
            for name, each in (*self.evaluations.items(), *self.matrices.items())
            if (values := getattr(each, quantity, None)) is not None
        }

    def tables(self) -> list[Table]:
        def cells(scale: float, values: Array, errors: Array | None) -> list[str]:
            pairs = zip(values, 0 * values if errors is None else errors, strict=True)
            return ["–" if np.isnan(value) else number(scale * value, scale * error) for value, error in pairs]

        header = ["true GeV", *(f"{low:g}–{high:g}" for low, high in pairwise(self.bins))]
        return [
            Table(title, header, [[name, *cells(scale, *curve)] for name, curve in curves.items()])
            for quantity, (title, scale) in _TABLES.items()
            if (curves := self.curves(quantity))
        ]


def _matrix_resolution(experiment: Experiment, species: str, bins: Array) -> MatrixResolution:
    dataset = experiment.far_setup.along_energy
    found = [
        (sample, channel)
        for sample in dataset.samples
        for channel in sample.channels
        if channel.is_signal and channel.process.species == species
    ]
    if not found:
        raise InputError(f"{experiment.name} has no charged-current {species} signal to take a resolution from")
    sample, channel = found[0]
    edges = channel.migration.unbinned.edges if channel.migration.unbinned else sample.edges
    matrix = MigrationMatrix.from_counts(channel.migration.matrix.toarray(), dataset.cells.edges, edges)
    shares = overlaps(bins, dataset.cells.edges) * matrix.covered
    shares /= np.where(shares.any(axis=1), shares.sum(axis=1), np.nan)[:, None]
    biases, resolutions = np.nan_to_num(matrix.bias), np.nan_to_num(matrix.resolution)
    bias = shares @ biases
    variance = shares @ (resolutions**2 + biases**2) - bias**2
    return MatrixResolution(resolution=np.sqrt(np.maximum(variance, 0)), bias=bias)


def resolutions(
    evaluations: Mapping[str, Evaluation], experiments: Mapping[str, Experiment] | None = None, species: str = "numu"
) -> Resolutions:
    """Gather the energy resolutions of estimators and experiments, as in Figs. 3 and 7 of arXiv:2405.15867.

    Args:
        evaluations: Results of ``evaluate``, by name. They must all have the same bins.
        experiments: Experiments to show beside them, by name. Of each, the migration matrix of the first signal channel
            of ``species`` is used, before efficiencies.
        species: The neutrino species, such as ``numu`` or ``nuebar``.

    >>> import nuosc_dnn as nd
    >>> evaluation = nd.evaluate(None, "calorimetric", bins=(2, 3))
    >>> list(nd.resolutions({"calorimetry": evaluation}, {"DUNE": nd.load_experiment("dune")}).matrices)
    ['DUNE']
    """
    if len({tuple(each.bins) for each in evaluations.values()}) != 1:
        raise InputError("give at least one evaluation, and the same bins in all of them")
    bins, experiments = next(iter(evaluations.values())).bins, experiments or {}
    records = [each.provenance for each in evaluations.values()] + [each.provenance for each in experiments.values()]
    return Resolutions(
        bins=bins,
        evaluations=dict(evaluations),
        matrices={name: _matrix_resolution(each, species, bins) for name, each in experiments.items()},
        provenance=Provenance().including(*records, species=species),
    )
