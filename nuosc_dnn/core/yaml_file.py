"""Reading a user's YAML file."""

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
