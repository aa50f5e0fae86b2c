"""Keeping the call that made a response, and making it again with other arguments."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.events.source import Paths, Source, as_source
from nuosc_dnn.response.generators import GeneratorUncertainty
from nuosc_dnn.response.model import Recipe, Response
from nuosc_dnn.response.summary import differences_between

Signature = ParamSpec("Signature")


def keeps_recipe(function: Callable[Signature, Response]) -> Callable[Signature, Response]:
    """Decorate a function so that its responses remember the call that made them, apart from ``compute``."""

    @wraps(function)
    def keeping(*given: Signature.args, **options: Signature.kwargs) -> Response:
        made, bound = function(*given, **options), inspect.signature(function).bind(*given, **options)
        bound.apply_defaults()
        arguments = {name: value for name, value in bound.arguments.items() if name != "compute"}
        return replace(made, recipe=Recipe(keeping, arguments, made.kernels))

    return keeping


def arguments_of(response: Response) -> Mapping[str, Any]:
    """The arguments that ``remade`` can change. There are none if the kernels were replaced after the call."""
    recipe = response.recipe
    return recipe.arguments if recipe and recipe.kernels is response.kernels else {}


def remade(response: Response, compute: Compute | None, **changes: Any) -> Response:
    """Repeat the call that made a response, with some arguments changed."""
    assert response.recipe is not None
    return replace(
        response.recipe.function(**{**arguments_of(response), **changes, "compute": compute}), rival=response.rival
    )


def with_other_generators(
    response: Response, generators: Sequence[Paths | Source], compute: Compute | None = None
) -> Response:
    """Size a response's uncertainty from generators of your own, in place of the shipped ones.

    Args:
        response: A response that was made from generator events. Any other is returned as it is.
        generators: The events of each other generator, as a path, a glob or a list of those.
        compute: Where their chunks are counted.

    >>> import nuosc_dnn as nd
    >>> gibuu = nd.__path__[0] + "/data/events/gibuu_*.root"
    >>> sized = nd.with_other_generators(nd.response("calorimetric"), [gibuu])
    >>> sized.uncertainty.differences[0].name
    'scale'
    """
    if not (generators and response.simulation and response.uncertainty and "events" in arguments_of(response)):
        return response
    sources = tuple(map(as_source, [generators] if isinstance(generators, str | Path) else generators))
    return replace(
        response,
        uncertainty=GeneratorUncertainty(
            lambda: differences_between(
                response.kernels, [remade(response, compute, events=each).kernels for each in sources]
            )
        ),
        simulation=replace(response.simulation, other_generators=sources),
        provenance=response.provenance.including(*(each.provenance for each in sources), other_generators=len(sources)),
    )
