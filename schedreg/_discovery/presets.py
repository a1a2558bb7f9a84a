"""Named models' schedules and trainers' recipes, a YAML file each.

A file's first line is its summary, and the next ones name the source of its numbers. Those numbers
never change once they are released.
"""

from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from schedreg._discovery.origins import OURS, Origin
from schedreg._text.addresses import pick_entry
from schedreg._text.document import Document
from schedreg._text.spelling import canonical
from schedreg.errors import PluginError


class Preset(NamedTuple):
    name: str
    path: Path
    origin: Origin

    def document(self) -> Document:
        return Document(self.path.read_bytes(), self.name)

    def summary(self) -> str:
        first_line = self.path.read_text(encoding="utf-8-sig").partition("\n")[0]
        return first_line.lstrip("# ") if first_line.startswith("#") else ""

    def entry(self, name: str | None) -> dict[str, Any]:
        """One of its schedules, as data that stands alone. Callers must not change it."""
        entries = _entries(self)
        return entries[pick_entry(list(entries), name, self.name)]


def presets_in(folder: str | PathLike[str], origin: Origin) -> list[Preset]:
    paths = sorted(Path(folder).glob("*.yaml"), key=lambda path: path.stem)
    if not paths:
        hint = "put the folder inside your package, so that it is installed"
        raise PluginError(f"schedreg_presets() gave {folder}, which holds no .yaml files; {hint}")
    return [Preset(path.stem, path, origin) for path in paths]


@cache
def builtin_presets() -> dict[str, Preset]:
    """By their canonical names."""
    folder = Path(__file__).parent.parent / "_presets"
    return {canonical(preset.name): preset for preset in presets_in(folder, OURS)}


@cache
def _entries(preset: Preset) -> dict[str, dict[str, Any]]:
    document = preset.document()
    data = document.read(document.root, ())
    if document.problems:
        raise document.error([])
    entries = data.get("schedules", {preset.name: data}) if isinstance(data, dict) else None
    if not (isinstance(entries, dict) and {dict} == set(map(type, entries.values()))):
        raise PluginError(f"the preset {preset.name} from {preset.origin} is no config file")
    for entry in entries.values():
        for key in ("model", "table"):
            if isinstance(entry.get(key), str):
                entry[key] = entries.get(entry[key], entry[key])
    return entries
