"""Mock-data studies: data from one model of the interactions, fitted with a response from another."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.events.source import Paths, Source
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.best_fit import rejected_above
from nuosc_dnn.response.model import Response
from nuosc_dnn.sensitivity.misfit import SHIFTED, MockData, misfit
from nuosc_dnn.sensitivity.scan import check_count
from nuosc_dnn.workflows.remaking import Maker, data_response
from nuosc_dnn.workflows.study import Study, as_study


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
