"""Which lock belongs to which config file, and writing it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from schedreg._stored.destination import write_file
from schedreg._stored.disk import as_ascii, identity, os_errors, read_file
from schedreg._stored.lock_format import LOCK_VERSION, SUFFIX, Lock, parse_lock, why_too_new
from schedreg.errors import ConfigError

_CONFIG_ENDINGS = (".yaml", ".yml", ".json")
_FIRST_FIELD = b'{"lock_version":'
_SHORTEST_LOCK = 100  # bytes; a shorter file may be one that was cut off


class Header(NamedTuple):
    """What can be read of one of our locks however damaged the rest is."""

    version: int
    ending: str | None
    key: str | None


def lock_path(config: Path) -> Path:
    return config.with_name(config.stem + SUFFIX)


def read_lock(config: Path, key: str | None) -> Lock | None:
    """A config file's lock, if it has one. It remembers its key, so `key` may be left out."""
    path = lock_path(config)
    if not os.path.lexists(path):
        return None
    lock = parse_lock(read_file(path), str(path))
    _require_owner(config, Header(LOCK_VERSION, lock.ending, lock.key), key)
    return lock


def key_to_lock(config: Path, key: str | None) -> str | None:
    """The part of the file to lock: that of the old lock, even a damaged one, or else `key`."""
    path = lock_path(config)
    header = _header(as_ascii(read_file(path, as_input=False))) if os.path.isfile(path) else None
    if header is None or header.ending is None:
        return key
    _require_owner(config, header, key)
    return header.key


def write_lock(config: Path, content: bytes) -> None:
    write_file(str(lock_path(config)), [content], _unless_our_lock)


def orphaned_locks(folder: Path) -> Iterator[Path]:
    """Our locks in a folder whose config file is gone, as after a rename."""
    with os_errors("read", folder):
        names = set(os.listdir(folder))
    for name in sorted(each for each in names if each.endswith(SUFFIX)):
        stem, path = name.removesuffix(SUFFIX), folder / name
        with suppress(ConfigError):  # what cannot be read is not known to be ours
            header = os.path.isfile(path) and _header(as_ascii(read_file(path)))
            endings = [header.ending] if header and header.ending is not None else _CONFIG_ENDINGS
            if header and not any(stem + each in names for each in (*endings, ".yaml", ".yml")):
                yield path


def _require_owner(config: Path, header: Header, key: str | None) -> None:
    """A lock is never compared with, or replaced by, that of another file or key."""
    path = lock_path(config)
    for place in (path, Path(os.path.realpath(path))):
        owner = place.parent / (place.name.removesuffix(SUFFIX) + (header.ending or ""))
        if identity(owner) not in (None, identity(config), identity(path)):
            raise ConfigError(f"{path} is the lock of {owner}; rename it or {config}")
    if key not in (None, header.key):
        part = f"--key {header.key}" if header.key else "the whole file"
        hint = "a file has one lock, so drop --key or delete the lock"
        raise ConfigError(f"{path} was made for {part}; {hint}")


def _unless_our_lock(path: str, content: bytes) -> str | None:
    if header := _header(content):
        return why_too_new(header.version)
    if len(content) < _SHORTEST_LOCK and _FIRST_FIELD.startswith(b"".join(content.split())):
        return None
    return "is not one of schedreg's locks; rename it, or the config"


def _header(text: bytes) -> Header | None:
    versions = re.findall(rb'"lock_version"\s*:\s*([0-9]{1,9})', text)
    if not versions:
        return None
    ending, key = _text_field(text, b"ending"), _text_field(text, b"key")
    is_cut_short = len(text) < _SHORTEST_LOCK and not text.rstrip().endswith(b"}")
    version = max(map(int, versions))
    is_ours = ending is not None or is_cut_short or version > LOCK_VERSION
    return Header(version, ending, key) if is_ours else None


def _text_field(text: bytes, name: bytes) -> str | None:
    found = re.search(rb'"%b"\s*:\s*(null|"(?:[^"\\\n]|\\.)*")' % name, text)
    with suppress(ValueError):
        value: str | None = json.loads(found[1]) if found else None
        return value
    return None
