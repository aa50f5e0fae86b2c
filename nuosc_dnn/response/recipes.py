"""Keeping the call that made a response, and making it again with other arguments."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec

from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.response.model import Recipe, Response

Arguments = ParamSpec("Arguments")


def keeps_recipe(function: Callable[Arguments, Response]) -> Callable[Arguments, Response]:
    """Let the responses of a function, which takes ``compute``, remember its other arguments."""

    @wraps(function)
    def keeping(*given: Arguments.args, **options: Arguments.kwargs) -> Response:
        made, bound = function(*given, **options), inspect.signature(function).bind(*given, **options)
        bound.apply_defaults()
        arguments = {name: value for name, value in bound.arguments.items() if name != "compute"}
        return replace(made, recipe=Recipe(keeping, arguments, made.kernels))

    return keeping


def arguments_of(response: Response) -> Mapping[str, Any]:
    """Those that ``remade`` can change. There are none if the kernels were replaced after the call."""
    recipe = response.recipe
    return recipe.arguments if recipe and recipe.kernels is response.kernels else {}


def remade(response: Response, compute: Compute | None, **changes: Any) -> Response:
    assert response.recipe is not None
    return replace(
        response.recipe.function(**{**arguments_of(response), **changes}, compute=compute), rival=response.rival
    )
