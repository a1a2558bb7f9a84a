"""Data as YAML that people will read and edit."""

import textwrap
from collections.abc import Iterable

import yaml

_WIDTH = 78
_LIST_TAG = "tag:yaml.org,2002:seq"


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Writes lists of numbers along the line, and everything else down the page."""

    def represent_list(self, data: list[object]) -> yaml.SequenceNode:
        inline = not any(isinstance(item, dict) for item in data)
        return yaml.SafeDumper.represent_sequence(self, _LIST_TAG, data, flow_style=inline)


_Dumper.add_representer(list, _Dumper.represent_list)


def write_yaml(remarks: Iterable[str], data: object) -> str:
    comments = "".join(f"# {line}\n" for each in remarks for line in textwrap.wrap(each, _WIDTH))
    text: str = yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=_WIDTH)
    return comments + text
