"""A response that a workflow makes several times: from other events, from another table, or in another detector."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.detector.distortion import move_proton_energy_to_neutrons
from nuosc_dnn.events.changed import ChangedEvents
from nuosc_dnn.events.source import Paths, Source, as_source
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.response.model import Response
from nuosc_dnn.response.recipes import arguments_of, remade
from nuosc_dnn.response.registry import plugin_names
from nuosc_dnn.response.table_plan import TableResponse
from nuosc_dnn.response.tables import plan_of, read_responses
from nuosc_dnn.workflows.study import Study


@dataclass(frozen=True, eq=False)
class Maker:
    """Makes versions of the ``given`` response, which may also be the name of a plugin or of a config's response.

    A change goes to the plugin if it has that option, and otherwise to the call with which it made its response.
    """

    study: Study
    given: str | Response
    compute: Compute

    def __post_init__(self) -> None:
        if not isinstance(self.given, str | Response):
            raise InputError(f"expected a response or its name, and not {self.given!r:.60}")

    @cached_property
    def nominal(self) -> Response:
        return self.given if isinstance(self.given, Response) else self.study.response(self.given, self.compute)

    @cached_property
    def plan(self) -> TableResponse | None:
        """What the response reads, if it comes from a table."""
        return plan_of(self.given) if isinstance(self.given, Response) else self.study.plan(self.given)

    @cached_property
    def options(self) -> dict[str, Any]:
        """Every option of the response's plugin, with its value."""
        if isinstance(self.given, Response) or self.plan:
            return {}
        return self.study.default_options(self.given) | self.study.options(self.given)

    def arguments(self, *names: str) -> Mapping[str, Any]:
        """The arguments with which the response was made, if they include these names, and otherwise nothing."""
        if self.options.keys() >= set(names):
            return self.options
        arguments = {} if self.plan else arguments_of(self.nominal)
        return arguments if arguments.keys() >= set(names) else {}

    def made(self, **changes: Any) -> Response:
        if isinstance(self.given, str) and self.options.keys() >= changes.keys():
            return self.study.response(self.given, self.compute, **changes)
        return remade(self.nominal, self.compute, **changes)

    def swapped(self, response: Response) -> Experiment:
        """The study's experiment with this version of the response in it."""
        study = self.study
        return study.with_response(self.given, response) if isinstance(self.given, str) else study.swapped(response)


def data_response(maker: Maker, data: Paths | Source | Response | None, moved: float) -> Response:
    """The response that stands for nature in a mock-data study.

    ``data`` is a response, the name of one, or files of the kind that ``maker`` reads.

    ``moved`` is the fraction of the protons' energy that goes to neutrons.
    """
    name = data[0] if isinstance(data, list) and len(data) == 1 else data
    is_name = isinstance(name, str) and name in {*maker.study.config.responses, *plugin_names()}
    if isinstance(name, Response) or is_name:
        maker, data = Maker(maker.study, name, maker.compute), None  # type: ignore[arg-type]
        if not moved:
            return maker.nominal
    if not (data or moved):
        raise InputError(
            "give the events, the table or the response that stands for the data (--data), or a change to the events "
            "(--proton-energy-moved)"
        )
    files: Any = data
    if not moved and maker.plan:
        return read_responses({"": replace(maker.plan, files=files, systematics={})}, maker.compute)[""]
    if not moved and not maker.arguments("events") and maker.arguments("file"):
        return maker.made(file=name)
    if not (arguments := maker.arguments("events")):
        way_out = "has no protons to change" if moved else "cannot be applied to others"
        raise InputError(
            f"the response is not made from generator events, so it {way_out}. "
            "Give the name of another response as the data (--data)"
        )
    source = as_source(files or arguments["events"])
    if moved:
        change = partial(move_proton_energy_to_neutrons, fraction=moved)
        source = ChangedEvents(source, change, source.provenance.including(proton_energy_moved=moved))
    return maker.made(events=source)
