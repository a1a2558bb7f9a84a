"""The one place that decides whether a path may be written."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from schedreg._stored.disk import as_ascii, identity, is_input, os_errors, replace_file
from schedreg._stored.lock_format import SUFFIX
from schedreg.errors import ConfigError, listing

Objection = Callable[[str, bytes], str | None]
"""Given a file's real path and what it holds now, the reason not to replace it, if any."""

_LONGEST_LOOK = 8 * 2**20  # no config is larger
_MOST_LINKS = 40
_ARCHIVE = b"PK\3\4"
_CONFIG_KEY = re.compile(
    rb"""(?im)(?:^|[{,])[ \t]*["']?(?:type|use|schedules|_class_name|_target_|target)["']?[ \t]*:"""
    rb"(?! \[| [0-9]+ steps,| levels )"  # as results print a schedule that has such a name
)
_OUR_RESULT = re.compile(rb'\s*\{\s*("\$schema":[^,]*,\s*"title": "A schedreg|".*": \{\s*"kind":)')


def unless_result(*endings: str) -> Objection:
    """A command replaces only files of the `endings` that it writes, and no config or lock."""

    def objection(path: str, content: bytes) -> str | None:
        hint = "choose another name, or delete it first"
        if path.lower().endswith(SUFFIX) or b'"lock_version"' in content:
            return "only `schedreg lock` writes lock files; choose another name"
        is_ours = content.startswith(_ARCHIVE) or _OUR_RESULT.match(content)  # may hold a config
        if _CONFIG_KEY.search(content) and not is_ours:
            return f"this would overwrite a config; {hint}"
        if content and not path.lower().endswith(endings):
            return f"exists, and this command replaces only {listing(endings)} files; {hint}"
        return None

    return objection


def check_destination(path: str, objection: Objection) -> None:
    """Raise unless `path` may be written. Files count by what they are, not by their spelling."""
    with os_errors("write", path):
        if reason := _refusal(path, objection):
            raise ConfigError.at(path, reason)


def write_file(path: str, chunks: Iterable[bytes], objection: Objection) -> None:
    check_destination(path, objection)
    with os_errors("write", path):
        descriptor = _descriptor(path)
        if descriptor is None and (os.path.isfile(path) or not os.path.exists(path)):
            replace_file(path, chunks)
            return
        # A stream, pipe or device is written where it stands. Its reader may leave early.
        target = path if descriptor is None else os.dup(descriptor)
        with suppress(BrokenPipeError), open(target, "wb") as stream:
            stream.writelines(chunks)


def _refusal(path: str, objection: Objection) -> str | None:
    real = os.path.realpath(path)
    if os.path.basename(path) in ("", ".", "..") or os.path.isdir(path):
        return "names a folder; give a file's name"
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        return objection(real, b"") or _unless_folder_is_writable(real)
    if not stat.S_ISREG(mode):
        return None
    if is_input(path):
        return "this would overwrite the input; choose another file"
    if _descriptor(path) is not None:
        return None
    if not (mode & 0o222 and os.access(path, os.W_OK)):
        return "is read-only; choose another file, or make it writable"
    with open(path, "rb") as stream:
        content = stream.read(_LONGEST_LOOK)
    text = as_ascii(content) or content  # a file of zeros is not an empty one
    return objection(real, text) or _unless_folder_is_writable(real)


def _unless_folder_is_writable(real: str) -> str | None:
    folder = os.path.dirname(real)
    if os.access(folder, os.W_OK):
        return None
    return f"cannot write it: its folder {'is read-only' if identity(folder) else 'does not exist'}"


def _descriptor(path: str) -> int | None:
    """The number of the open stream that a path such as /dev/stdout leads to."""
    step = Path(path)
    for _ in range(_MOST_LINKS):
        if step.name.isdecimal() and os.path.realpath(step.parent) == os.path.realpath("/dev/fd"):
            return int(step.name)
        if not step.is_symlink():
            break
        step = step.parent / step.readlink()
    return None
