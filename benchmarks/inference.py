"""Events a second on one thread, for the detectors and the networks: python benchmarks/inference.py"""

from collections.abc import Callable
from functools import partial
from time import process_time

from threadpoolctl import threadpool_limits

import nuosc_dnn as nd


def rate(job: Callable[[], object], events: int) -> str:
    """Events a second, from the quickest of five runs. The first run also has to load the compiled code."""
    times = []
    for _ in range(5):
        start = process_time()
        job()
        times.append(process_time() - start)
    return f"{events / min(times):12,.0f}"


def with_sums(events: nd.Events, detector: nd.Detector) -> nd.Observables:
    """The sums over each species are made when they are first read, and belong to the detector's time."""
    seen = nd.observe(events, detector)
    _ = seen.lepton
    return seen


if __name__ == "__main__":
    events = nd.read_events()
    with threadpool_limits(1):
        for detector in (nd.Detector.realistic(), nd.Detector.paper()):
            seen = with_sums(events, detector)
            jobs = {"the detector": partial(with_sums, events, detector), "padded particles": seen.padded}
            jobs |= {name: partial(nd.load_model(name, detector), seen) for name in ("paper", "best")}
            for name, job in jobs.items():
                print(f"{detector.name:10} {name:17}{rate(job, len(events))}")
