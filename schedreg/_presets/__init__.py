"""Named models' schedules and trainers' recipes, a YAML file each.

A file's first line is its summary, and the next ones name the source of its numbers. Those numbers
never change once they are released.
"""

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from schedreg._text.document import Document
from schedreg._text.spelling import canonical
from schedreg.errors import ConfigError, listing, nearest, shorten, suggest

_FOLDER = os.path.dirname(__file__)


def presets() -> dict[str, str]:
    """Each preset's summary, by its name."""
    return {name: preset_text(name).decode().splitlines()[0].lstrip("# ") for name in names()}


def names() -> list[str]:
    return sorted(path.stem for path in Path(_FOLDER).glob("*.yaml"))


def preset_name(word: str) -> str | None:
    """The preset that a word names, in any spelling."""
    name = canonical(word).replace("_", "-")
    return name if re.fullmatch(r"[a-z0-9-]{1,99}", name) and os.path.isfile(_path(name)) else None


def preset_text(word: str) -> bytes:
    if (name := preset_name(word)) is None:
        match = nearest(word.lower(), names())
        mend = f"did you mean {match}?" if match else "`schedreg presets` lists them"
        raise ConfigError(f"unknown preset {shorten(word)!r}; {mend}")
    with open(_path(name), "rb") as stream:
        return stream.read()


def preset_entry(word: str, entry: str | None) -> dict[str, Any]:
    """One schedule of a preset, as data that stands alone. Callers must not change it."""
    entries = _entries(preset_name(word) or word)
    return dict(entries[pick_entry(list(entries), entry, word)])


def pick_entry(entries: list[str], wanted: str | None, source: str) -> str:
    """The one entry that `SOURCE` or `SOURCE:ENTRY` means."""
    if wanted is None and len(entries) > 1:
        raise ConfigError(
            f"{source} holds {listing(entries)}; pick one, as in {source}:{entries[0]}"
        )
    if wanted is not None and wanted not in entries:
        raise ConfigError(f"{source} has no entry {shorten(wanted)!r}; {suggest(wanted, entries)}")
    return wanted or entries[0]


@cache
def _entries(name: str) -> dict[str, dict[str, Any]]:
    document = Document(preset_text(name), name)
    data = document.read(document.root, ())
    entries: dict[str, dict[str, Any]] = data.get("schedules", {name: data})
    for entry in entries.values():
        entry |= {
            key: entries[entry[key]] for key in ("model", "table") if type(entry.get(key)) is str
        }
    return entries


def _path(name: str) -> str:
    return os.path.join(_FOLDER, f"{name}.yaml")
