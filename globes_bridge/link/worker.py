"""The child process that loads libglobes. It is a process of its own because GLoBES keeps global state, and may exit.

It reads one request as JSON from standard input, and writes the answer to the file that its argument names.
"""

import json
import os
import sys
import time
from ctypes import CDLL, CFUNCTYPE, POINTER, byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

PARAMETERS = ("theta12", "theta13", "theta23", "delta_cp", "dm21", "dm31")
_ALL, _POST, _POWELL, _NOT_LOADED = -1, 2, 1, -2
_Doubles = POINTER(c_double)
_RESULT_TYPES = {
    c_void_p: ["AllocParams", "AllocProjection"],
    c_double: ["ChiSys", "ChiNP", "GetOscParams"],
    c_char_p: ["ValueToName"],
    _Doubles: [
        f"Get{what}Ptr"
        for what in ("SignalRate", "BGRate", "RuleRate", "ChannelRate", "BinCentersList", "SamplingPointsList")
    ],
}


class Engine:
    def __init__(self, library: str, file: str, variables: dict[str, Any], own_functions: dict[str, int]) -> None:
        try:
            self._c = c = CDLL(library)
        except OSError as error:
            sys.exit(f"cannot load the library: {error}")
        for result_type, names in _RESULT_TYPES.items():
            for name in names:
                getattr(c, f"glb{name}").restype = result_type
        c.glbInit(b"GLoBES")
        c.glbSelectMinimizer(_POWELL)  # the only one that handles sys()
        # GLoBES refuses a definition with a χ² function that it does not know, so each custom one gets a dummy.
        self._stand_in = CFUNCTYPE(c_double)(lambda: 0.0)
        for name, dimension in own_functions.items():
            c.glbDefineChiFunction(self._stand_in, dimension, name.encode(), None)
        for name, value in variables.items():
            if isinstance(value, list):
                c.glbDefineAEDLList(name.encode(), (c_double * len(value))(*value), c_size_t(len(value)))
            else:
                c.glbDefineAEDLVariable(name.encode(), c_double(value))
        count = c_int.in_dll(c, "glb_num_of_exps")
        start = time.process_time()
        if (
            c.glbInitExperiment(os.fsencode(file), byref(c_void_p.in_dll(c, "glb_experiment_list")), byref(count))
            == _NOT_LOADED
        ):
            sys.exit("the definition is not loaded")
        self._load_seconds = time.process_time() - start
        self._detectors = range(count.value)

    def _parameters(self, values: dict[str, float], density: float = 1.0) -> c_void_p:
        pointer = c_void_p(self._c.glbAllocParams())
        self._c.glbDefineParams(pointer, *(c_double(values.get(name, 0.0)) for name in PARAMETERS))
        self._c.glbSetDensityParams(pointer, c_double(density), _ALL)
        return pointer

    def _set_truth(self, truth: dict[str, float]) -> None:
        self._c.glbSetOscillationParameters(self._parameters(truth))
        self._c.glbSetRates()

    def _detector(self, index: int) -> dict[str, Any]:
        c, bins = self._c, self._c.glbGetNumberOfBins(index)

        def name(kind: bytes, number: int) -> str:
            return (c.glbValueToName(index, kind, number) or b"").decode().removeprefix("#")

        return {
            "bin_centers": c.glbGetBinCentersListPtr(index)[:bins],
            "sampling_points": c.glbGetSamplingPointsListPtr(index)[: c.glbGetNumberOfSamplingPoints(index)],
            "rules": [
                {
                    "name": name(b"rule", rule),
                    "signal": c.glbGetSignalRatePtr(index, rule)[:bins],
                    "background": c.glbGetBGRatePtr(index, rule)[:bins],
                }
                for rule in range(c.glbGetNumberOfRules(index))
            ],
            "channel_totals": [
                [name(b"channel", channel), sum(c.glbGetChannelRatePtr(index, channel, _POST)[:bins])]
                for channel in range(c.glbGetNumberOfChannels(index))
            ],
        }

    def _chi2(self, point: dict[str, float], systematics: bool) -> float:
        self._c.glbSwitchSystematics(_ALL, _ALL, int(systematics))
        return self._c.glbChiSys(self._parameters(point), _ALL, _ALL)

    def evaluate(self, truth: dict[str, float], points: list[dict[str, float]]) -> dict[str, Any]:
        start = time.process_time()
        self._set_truth(truth)
        seconds = {"load": self._load_seconds, "rates": time.process_time() - start}
        detectors = [self._detector(index) for index in self._detectors]
        start = time.process_time()
        values = [
            {"params": at, "chi2_systematics_off": self._chi2(at, False), "chi2_systematics_on": self._chi2(at, True)}
            for at in points
        ]
        seconds["points"] = time.process_time() - start
        return {"truth": truth, "detectors": detectors, "points": values, "cpu_seconds": seconds}

    def minimise(self, fits: list[dict[str, Any]]) -> list[dict[str, Any]]:
        c, minima, current_data = self._c, [], None
        rules = [(index, rule) for index in self._detectors for rule in range(c.glbGetNumberOfRules(index))]
        projection, best = c_void_p(c.glbAllocProjection()), c_void_p(c.glbAllocParams())
        for fit in fits:
            start = time.process_time()
            if current_data != (fit["truth"], fit["data"]):
                current_data = fit["truth"], fit["data"]
                self._set_truth(fit["truth"])
                for (index, rule), counts in zip(rules, fit["data"] or (), strict=False):
                    observed = c.glbGetRuleRatePtr(index, rule)
                    for number in range(c.glbGetNumberOfBins(index)):
                        observed[number] = counts[number]
            c.glbSwitchSystematics(_ALL, _ALL, int(fit["systematics"]))
            c.glbSetCentralValues(self._parameters(fit["truth"]))
            c.glbSetInputErrors(self._parameters(fit["priors"], fit["priors"].get("density_scale", 0.0)))
            c.glbDefineProjection(projection, *(int(name in fit["free"]) for name in PARAMETERS))
            c.glbSetDensityProjectionFlag(projection, int("density_scale" in fit["free"]), _ALL)
            c.glbSetProjection(projection)
            chi2 = c.glbChiNP(self._parameters(fit["truth"] | fit["start"]), best, _ALL)
            found = {name: c.glbGetOscParams(best, index) for index, name in enumerate(PARAMETERS)}
            minima.append({"chi2": chi2, "params": found, "cpu_seconds": time.process_time() - start})
        return minima


if __name__ == "__main__":
    request = json.load(sys.stdin)
    answer = getattr(Engine(**request["load"]), request["task"])(**request["arguments"])
    Path(sys.argv[1]).write_text(json.dumps(answer), encoding="utf-8")
