"""Reading a user's YAML file."""

import re
import warnings
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from nuosc_dnn.core.errors import InputError

LARGEST_FILE = 1_000_000  # bytes, also when its aliases are written out


def _size_without_aliases(node: Node, known: dict[int, float]) -> float:
    """The size that a value would have if its aliases (``*name``) were written out.

    A few nested aliases can stand for gigabytes, or for a value that never ends.
    """
    if isinstance(node, ScalarNode):
        return len(node.value) + 1
    if id(node) not in known:
        known[id(node)] = float("inf")
        parts = [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
        known[id(node)] = 1 + sum(_size_without_aliases(part, known) for part in parts)
    return known[id(node)]


def lower_keys(settings: Any) -> Any:
    """Give a mapping with its keys in lower case. Anything that is not a mapping is returned as it is."""
    if not isinstance(settings, dict):
        return settings
    lowered = {str(key).lower(): value for key, value in settings.items()}
    if len(lowered) < len(settings):
        raise InputError("a key is given twice, in different letter case")
    return lowered


def read_yaml(path: str | Path) -> dict[str, Any]:
    """Read a YAML file of ``key: value`` lines. Nothing in the file can run code."""
    if (size := Path(path).stat().st_size) > LARGEST_FILE:
        raise InputError(f"{path}: {size:,} bytes are more than the limit of {LARGEST_FILE:,} for a YAML file")
    content = Path(path).read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):  # ruamel warns of a reused anchor, though YAML allows it
            top = YAML(typ="safe", pure=True).compose(content)
            is_too_large = top is not None and _size_without_aliases(top, {}) > LARGEST_FILE
            settings = None if is_too_large else YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r"(?s).*duplicate key (.*?) with .*", r"the key \1 is given twice", str(error.problem))
        hint = ". Indent with spaces, not tabs" if "'\\t'" in problem else ""
        hint += ". Put quotes around a pattern that starts with *" if "alias" in str(error) else ""
        raise InputError(f"{path}{line}: {problem}{hint}") from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, RecursionError) as error:
        raise InputError(f"{path}: not YAML in UTF-8: {str(error).partition(chr(10))[0]}") from None
    if is_too_large:
        raise InputError(f"{path}: with its aliases written out, it is past the limit of {LARGEST_FILE:,} bytes")
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected lines of `key: value`")
    return settings
