"""Mock-data studies: data from one model of the interactions, fitted with a response from another."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nuosc_dnn.core.arrays import StoredArray
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.events.source import Paths, Source
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.best_fit import rejected_above
from nuosc_dnn.oscillation.parameters import label, shown
from nuosc_dnn.response.model import Response
from nuosc_dnn.sensitivity.misfit import misfit
from nuosc_dnn.sensitivity.scan import check_count
from nuosc_dnn.workflows.remaking import Maker, data_response
from nuosc_dnn.workflows.study import Study, as_study

SHIFTED = ("delta_cp", "theta23", "dm31")
_MISMATCH = (
    "THE MODEL DOES NOT DESCRIBE THESE DATA: a real fit would reject it by its χ², at over 3σ. "
    "The significances of the shifts then mean little."
)
_NOISE = "The shifts and χ² include the noise of both samples. Other events of the fit's own generator show its size."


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


def mock_data(
    experiment: Experiment | Study | str | Path,
    response: str | Response,
    data: Paths | Source | Response | None = None,
    *,
    events: Paths | Source | None = None,
    proton_energy_moved: float = 0.0,
    points: int = 13,
    other_generators: Sequence[Paths | Source] = (),
    known_response: bool = False,
    class_systematics: bool = True,
    detector: Detector | None = None,
    seed: int | None = None,
    compute: Compute | None = None,
) -> MockData:
    """Find how far the fitted δCP, θ23 and Δm²31 shift when the interaction model is wrong.

    Nature is taken to be as in ``data``, while the fit assumes ``events``.

    Args:
        experiment: An experiment or a study, or what ``load_study`` takes.
        response: A response, or the name of a plugin or of one of the config's responses.
        data: The generator events that stand for nature, to which the same estimator is applied. For a response from
            a table or a matrix it is another such file. It may also be another response, or its name.
        events: The generator events that the fit assumes.
        proton_energy_moved: In the data, this fraction of the protons' kinetic energy goes to neutrons.
        points: The number of true values of δCP, from −π to π.
        other_generators: The events that size the response's uncertainty. For a fair test, leave out the data's own.
        known_response: Fit without that uncertainty, that of the spectrum, and the near detector.
        class_systematics: False is the same as ``known_response``.
        detector: The detector for the generator events.
        seed: The seed of its smearing.
        compute: Where the work runs.

    >>> import nuosc_dnn as nd
    >>> assumed, actual = (nd.response("gaussian", resolution=0.1, bias=bias) for bias in (0, -0.02))
    >>> bool((nd.mock_data("dune", assumed, actual, points=2).shift["dm31"] < 0).all())
    True
    """
    study = as_study(experiment).using(
        events, detector, seed, other_generators, known_response or not class_systematics
    )
    deltas = np.linspace(-np.pi, np.pi, check_count("points", points, most=1000))
    maker = Maker(study, response, Compute.of(compute))
    actual, assumed = data_response(maker, data, proton_energy_moved), maker.nominal
    model, nature = maker.swapped(assumed), maker.swapped(actual.on_top_of(assumed))
    found = misfit(model, nature, deltas, SHIFTED, maker.compute)
    notes = [*model.notes, *(f"In the data: {note}" for note in actual.notes)]
    if missing := [species for species in assumed.kernels if species not in actual.kernels]:
        notes.append(f"The data's events lack {' and '.join(missing)}, so nothing is mismodelled there.")
    return MockData(
        experiment=model.name,
        true_delta_cp=deltas,
        shift=dict(zip(SHIFTED, found.shifts, strict=True)),
        shift_sigma=dict(zip(SHIFTED, found.sigmas, strict=True)),
        chi2=found.chi2,
        degrees_of_freedom=found.degrees_of_freedom,
        valid=found.converged.tolist(),
        describes_data=(found.chi2 < rejected_above(found.filled_bins) - found.filled_bins).tolist(),
        notes=notes,
        provenance=model.record().including(
            actual.provenance, data=actual.provenance.settings, known_response=study.known_response
        ),
    )
