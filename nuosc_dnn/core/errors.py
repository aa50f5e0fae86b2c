"""The error and the warning that users see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """The error that is raised for input that cannot be used. Its message names the file, the place and the cause.

    >>> import nuosc_dnn as nd
    >>> try:
    ...     nd.load_experiment("dune").scaled(-1)
    ... except nd.InputError as error:
    ...     print(error)
    the exposure scale must be positive, not -1
    """


class NuoscWarning(UserWarning):
    """The warning that is given when a result is valid, but you should know how it came about.

    It is given, for example, when some events had to be left out. Python's ``warnings`` module can hide it, or make it
    an error:

    >>> import warnings
    >>> import nuosc_dnn as nd
    >>> with warnings.catch_warnings(action="ignore", category=nd.NuoscWarning):
    ...     warnings.warn("nobody sees this", nd.NuoscWarning)
    """


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file or an option in front of the message of any ``InputError`` in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Make the error for a misspelt name. It suggests the nearest known name, and lists them all."""
    choices = sorted(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return InputError(f"unknown {kind} {name!r}. {hint}Choose from: {', '.join(choices)}")


def invalid(where: str, error: "ValidationError") -> InputError:
    """Turn everything that pydantic found wrong with some input into one ``InputError``."""
    findings = []
    for finding in error.errors():
        place = ".".join(map(str, finding["loc"]))
        unknown = finding["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        cause = "unknown key" if unknown else finding["msg"].removeprefix("Value error, ")
        findings.append(f"{place}: {cause}" if place else cause)
    return InputError(f"{where}: {'; '.join(findings)}")
