import numpy as np

import nuosc_dnn as nd


def scaled_hadrons(events: nd.Paths | nd.Source | None = None, factor: float = 1.25) -> nd.Response:
    """The lepton's energy plus a multiple of the hadrons', to make up for unseen neutrons."""

    def energy(seen: nd.Observables) -> np.ndarray:
        return seen.lepton.energy + factor * seen.hadronic_energy

    return nd.response_from_estimator(energy, events)
