"""What a wrong model does to a fit: how far the best fit moves, and how significant that looks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.fit.minima import minimise
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.fit.problems import make_batch
from nuosc_dnn.oscillation.parameters import label, shown, wrap_phase

SHIFTED = ("delta_cp", "theta23", "dm31")
_MISMATCH = (
    "THE MODEL DOES NOT DESCRIBE THESE DATA: a real fit would reject it by its χ², at over 3σ. "
    "The significances of the shifts then mean little."
)
_NOISE = "The shifts and χ² include the noise of both samples. Other events of the fit's own generator show its size."


class Misfit(NamedTuple):
    """The outcome of fitting a wrong model, for each true δCP.

    ``shifts`` are best fit − truth as [parameter, δCP], and ``sigmas`` are √Δχ² of the truth.

    ``filled_bins`` counts the fitted bins that hold an event or more, since the others can tell a real fit little.
    """

    shifts: Array
    sigmas: Array
    chi2: Array
    converged: NDArray[np.bool_]
    degrees_of_freedom: int
    filled_bins: int


def misfit(experiment: Experiment, nature: Experiment, deltas: Array, names: Sequence[str], compute: Compute) -> Misfit:
    """Fit the experiment to nature's Asimov data at each of these values of δCP."""
    model, datasets = FitModel(experiment), experiment.datasets_of(nature)
    truths = np.tile(model.nominal, (len(deltas), 1))
    truths[:, model.index("delta_cp")] = deltas

    def counts(delta: float) -> Array:
        spectra = (Spectra(each, nature.truth.updated({"delta_cp": delta})) for each in datasets)
        return np.concatenate(
            [own.expected(sample) for own, each in zip(spectra, datasets, strict=True) for sample in each.samples]
        )

    data = np.array([counts(delta) for delta in deltas.tolist()])
    best, indices = (
        minimise(model, make_batch(model, truths, data=data), compute),
        [model.index(name) for name in names],
    )
    held = []
    for name, index in zip(names, indices, strict=True):
        # The profile's minimum lies near the best fit or, if that is in another valley, near the truth.
        batch = make_batch(model, truths, data=data, fixed={name: truths[:, index]}, keeps_priors=True)
        starts = [batch.starting_at(each, len(model.names)).starts for each in (best.parameters, truths)]
        held.append(minimise(model, batch._replace(starts=np.concatenate(starts, axis=1), is_global=False), compute))
    shifts = (best.parameters - truths)[:, indices].T
    shifts = np.where(np.equal(names, "delta_cp")[:, None], wrap_phase(shifts), shifts)
    sigmas = np.sign(shifts) * np.sqrt(np.maximum([each.chi2 - best.chi2 for each in held], 0))
    free = int(((model.lower < model.upper) & (model.widths > 0) & ~model.has_prior).sum())
    filled = (model.expected(model.nominal)[0] / (1 + model.saturation) >= 1).sum()
    converged = np.all([each.converged for each in (best, *held)], axis=0)
    return Misfit(shifts, sigmas, best.chi2, converged, model.fitted_bins - free, int(filled))


class MockData(Result):
    """The result of ``mock_data``. Each array has one entry for each true δCP.

    Attributes:
        shift: Best fit − truth, for each parameter.
        shift_sigma: √Δχ² of the parameter's true value, with the sign of the shift.
        chi2: That of the best fit. The data are Asimov data, so this is what the wrong model and the noise of the two
            samples of events add to the χ² of a real fit.
        describes_data: False where that is enough for a real fit to reject the model at 3σ.
    """

    experiment: str
    true_delta_cp: StoredArray
    shift: dict[str, StoredArray]
    shift_sigma: dict[str, StoredArray]
    chi2: StoredArray
    degrees_of_freedom: int
    valid: list[bool]
    describes_data: list[bool] = []
    notes: list[str]

    def tables(self) -> list[Table]:
        header = (f"true {label('delta_cp')}", *(f"shift of {label(name)}" for name in SHIFTED), "χ²", "valid")
        rows = [
            (
                shown("delta_cp", delta),
                *(
                    f"{shown(name, self.shift[name][point])} ({self.shift_sigma[name][point]:+.2f}σ)"
                    for name in SHIFTED
                ),
                f"{self.chi2[point]:.1f}",
                "yes" if self.valid[point] else "NO",
            )
            for point, delta in enumerate(self.true_delta_cp)
        ]
        worst = ", ".join(f"{label(name).split()[0]} {np.abs(self.shift_sigma[name]).max():.2f}σ" for name in SHIFTED)
        summary = f"Largest shifts: {worst}. There are {self.degrees_of_freedom} degrees of freedom."
        notes = [summary, *([] if all(self.describes_data) else [_MISMATCH]), _NOISE, *self.notes]
        return [Table(f"Mock data, fitted with {self.experiment}", header, rows, notes)]
