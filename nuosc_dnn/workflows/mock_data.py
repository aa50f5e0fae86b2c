"""Mock-data studies: data from one model of the interactions, fitted with a response from another."""

from functools import partial
from pathlib import Path

import numpy as np

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.events.source import Paths, Source
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.best_fit import fit
from nuosc_dnn.oscillation.parameters import label, shown, wrap_phase
from nuosc_dnn.response.model import Response
from nuosc_dnn.sensitivity.scan import check_count
from nuosc_dnn.workflows.remaking import Maker, data_response
from nuosc_dnn.workflows.study import Study, as_study

SHIFTED = ("delta_cp", "theta23", "dm31")
_NOISE = "The shifts and χ² include the noise of both samples. Other events of the fit's own generator show its size."


class MockData(Result):
    """For each true δCP: ``shift`` is best fit − truth, ``shift_sigma`` the same over that fit's HESSE error.

    The data are Asimov data, so ``chi2`` is what the wrong model and the two samples' noise add to a real fit's.
    """

    experiment: str
    true_delta_cp: StoredArray
    shift: dict[str, StoredArray]
    shift_sigma: dict[str, StoredArray]
    chi2: StoredArray
    degrees_of_freedom: int
    valid: list[bool]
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
        return [Table(f"Mock data, fitted with {self.experiment}", header, rows, [summary, _NOISE, *self.notes])]


def _fit_at(model: Experiment, nature: Experiment, delta: float) -> list[Array]:
    fitted = fit(model.with_truth(delta_cp=delta).with_data(nature.with_truth(delta_cp=delta)))
    shifts = np.array(
        [fitted.best[name] - (delta if name == "delta_cp" else getattr(model.truth, name)) for name in SHIFTED]
    )
    shifts[0] = wrap_phase(shifts[0])
    errors = np.array([fitted.errors[name] for name in SHIFTED], dtype=float)
    return [shifts, shifts / errors, np.array([fitted.chi2, fitted.degrees_of_freedom, fitted.valid])]


def mock_data(
    experiment: Experiment | Study | str | Path,
    response: str | Response,
    data: Paths | Source | Response | None = None,
    *,
    events: Paths | Source | None = None,
    proton_energy_moved: float = 0.0,
    points: int = 13,
    class_systematics: bool = True,
    detector: Detector | None = None,
    seed: int | None = None,
    compute: Compute | None = None,
) -> MockData:
    """The shifts of δCP, θ23 and Δm²31 when nature is as in ``data`` and the fit assumes ``events``.

    The named response is built from each. ``proton_energy_moved`` gives that fraction of the protons' kinetic energy in
    the data to neutrons. For a response from a table or a matrix, ``data`` is another such file. It may also be another
    response, or its name.
    """
    study, compute = as_study(experiment).using(events, detector, seed), Compute.of(compute)
    deltas = np.linspace(-np.pi, np.pi, check_count("points", points, most=1000))
    maker = Maker(study, response, compute)
    actual, assumed, swap = data_response(maker, data, proton_energy_moved), maker.nominal, maker.swapped
    model, nature = swap(assumed), swap(actual.on_top_of(assumed))
    fitted = model if class_systematics else model.with_known_response()
    found = compute.map(partial(_fit_at, fitted, nature), deltas.tolist(), "Fitting the mock data")
    shifts, sigmas, (chi2, degrees, valid) = (np.transpose(each) for each in zip(*found, strict=True))
    notes = [*model.notes, *(f"In the data: {note}" for note in actual.notes)]
    if missing := [species for species in assumed.kernels if species not in actual.kernels]:
        notes.append(f"The data's events lack {' and '.join(missing)}, so nothing is mismodelled there.")
    return MockData(
        experiment=model.name,
        true_delta_cp=deltas,
        shift=dict(zip(SHIFTED, shifts, strict=True)),
        shift_sigma=dict(zip(SHIFTED, sigmas, strict=True)),
        chi2=chi2,
        degrees_of_freedom=degrees[0],
        valid=(valid > 0).tolist(),
        notes=notes,
        provenance=model.record().including(
            actual.provenance, data=actual.provenance.settings, class_systematics=class_systematics
        ),
    )
