"""How a source is named: a path, or a bare word, and then perhaps `:entry`."""

import os
import re

from schedreg.errors import ConfigError, listing, shorten, suggest

ENDINGS = (".yaml", ".yml", ".json", ".npz", ".npy", ".txt", ".csv")
HUB = "hf://"


def is_path(location: str) -> bool:
    """Whether it is written as a path, and not as a bare word."""
    return "/" in location or "\\" in location or location.lower().endswith(ENDINGS)


def is_address(text: str) -> bool:
    """Whether the value of `model` or `table` names a source, and not an entry beside it."""
    return ":" in text or is_path(text)


def split_entry(address: str, folder: str = "") -> tuple[str, str | None]:
    """Paths and entries may both hold colons, so split where the part before is a file."""
    if ":" not in address:
        return address, None
    start = (
        len(HUB) if address.startswith(HUB) else 2 if re.match(r"[A-Za-z]:[/\\]", address) else 0
    )
    colons = [at for at in range(start, len(address)) if address[at] == ":"][:100]
    ends = [len(address), *colons]
    files = [at for at in ends if os.path.isfile(os.path.join(folder, address[:at]))]
    folders = [at for at in ends if os.path.isdir(os.path.join(folder, address[:at]))]
    lookalikes = [at for at in sorted(ends) if address[:at].lower().endswith(ENDINGS)]
    at = [*files, *lookalikes, *folders, *colons, len(address)][0]
    return address[:at], address[at + 1 :] or None


def pick_entry(entries: list[str], wanted: str | None, source: str) -> str:
    """The one entry that `SOURCE` or `SOURCE:ENTRY` means."""
    if wanted is None and len(entries) > 1:
        raise ConfigError(
            f"{source} holds {listing(entries)}; pick one, as in {source}:{entries[0]}"
        )
    if wanted is not None and wanted not in entries:
        raise ConfigError(f"{source} has no entry {shorten(wanted)!r}; {suggest(wanted, entries)}")
    return wanted or entries[0]
