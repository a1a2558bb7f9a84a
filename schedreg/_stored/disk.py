"""Reading and writing files, with the operating system's errors as ours."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from schedreg.errors import ConfigError, nearest

MAX_READ = 256 * 2**20
_CHUNK = 2**16

Identity = tuple[int, int]
"""A file's device and number, which are the same under every name and link."""

_INPUTS: ContextVar[set[Identity] | None] = ContextVar("inputs", default=None)


@contextmanager
def os_errors(action: str, path: object) -> Iterator[None]:
    try:
        yield
    except ConfigError:
        raise
    except (OSError, ValueError) as error:  # the second is for a name that no file can have
        reason = getattr(error, "strerror", None) or error
        raise ConfigError.at(str(path), f"cannot {action} it: {reason}") from None


def identity(file: str | Path | int) -> Identity | None:
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


@contextmanager
def noting_inputs() -> Iterator[None]:
    """Remember every file that is read in this block, for `is_input`."""
    token = _INPUTS.set(set())
    try:
        yield
    finally:
        _INPUTS.reset(token)


def is_input(path: str) -> bool:
    """Whether this run has read the file, or imported it as code."""
    modules = (vars(each) for each in list(sys.modules.values()) if type(each) is type(sys))
    code = {identity(module["__file__"]) for module in modules if module.get("__file__")}
    return identity(path) in code | (_INPUTS.get() or set())


def read_file(path: str | Path, *, as_input: bool = True) -> bytes:
    with os_errors("read", path):
        try:
            with open(path, "rb", buffering=0) as stream:
                return read_stream(stream, str(path), as_input=as_input)
        except FileNotFoundError:
            raise ConfigError.at(str(path), _why_missing(Path(path))) from None


def read_stream(stream: BinaryIO, source: str, *, as_input: bool = True) -> bytes:
    """All of a stream, unless it is larger than any file that we read."""
    if as_input and (inputs := _INPUTS.get()) is not None:
        with suppress(OSError):  # a stream in memory has no file
            inputs.add(identity(stream.fileno()) or (0, 0))
    chunks, size = [], 0
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_READ:
            message = f"larger than the limit of {MAX_READ >> 20} MB for any file"
            raise ConfigError.at(source, message)
    return b"".join(chunks)


def as_ascii(content: bytes) -> bytes:
    """Enough of a text for finding ASCII words in it, whether it is UTF-8 or UTF-16."""
    return content.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")


def _why_missing(path: Path) -> str:
    if path.is_symlink():
        return f"is a link to {path.readlink()}, which does not exist; repair or delete the link"
    neighbours = os.listdir(path.parent) if path.parent.is_dir() else []
    match = nearest(path.name, neighbours, cutoff=0.8)
    hint = f"did you mean {path.with_name(match)}?" if match else "check the path"
    return f"no such file; {hint}"


def replace_file(path: str, chunks: Iterable[bytes]) -> None:
    """Replace a file in one step, so that a failure leaves the old one whole."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{os.urandom(6).hex()}.schedreg"
    try:
        with draft.open("xb") as stream:
            stream.writelines(chunks)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()
