"""Reading a user's YAML file."""

import re
from pathlib import Path
from typing import Any

import yaml

from nuosc_dnn.core.errors import InputError

LARGEST_FILE = 1_000_000  # bytes


class _Loader(yaml.SafeLoader):
    """A repeated key would silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# Numbers as YAML 1.2 has them. By the older rules 1e-3 is text, 010 is eight and 1:30 is ninety.
_NUMBERS = {
    "tag:yaml.org,2002:int": r"[-+]?(0|[1-9][\d_]*)$",
    "tag:yaml.org,2002:float": r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|\.inf)$",
}
_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag not in _NUMBERS]
    for first, resolvers in _Loader.yaml_implicit_resolvers.items()
}
for _tag, _pattern in _NUMBERS.items():
    _Loader.add_implicit_resolver(_tag, re.compile(_pattern), list("-+.0123456789"))


def lower_keys(settings: Any) -> Any:
    """A mapping with its keys in lower case; anything else as it is."""
    if not isinstance(settings, dict):
        return settings
    lowered = {str(key).lower(): value for key, value in settings.items()}
    if len(lowered) < len(settings):
        raise InputError("a key is given twice, in different letter case")
    return lowered


def read_yaml(path: str | Path) -> dict[str, Any]:
    """The file's top-level mapping. No tag runs code."""
    if (size := Path(path).stat().st_size) > LARGEST_FILE:
        raise InputError(f"{path}: {size:,} bytes are more than the limit of {LARGEST_FILE:,} for a YAML file")
    try:
        settings = yaml.load(Path(path).read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = ". Indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        hint += ". Put quotes around a pattern that starts with *" if "alias" in str(error) else ""
        raise InputError(f"{path}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not YAML in UTF-8: {str(error).splitlines()[0]}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected lines of `key: value`")
    return settings
