"""Reading and writing files, with the operating system's errors as ours."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from schedreg.errors import ConfigError, nearest

MAX_READ = 256 * 2**20


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path))
    except FileNotFoundError:
        neighbours = os.listdir(path.parent) if path.parent.is_dir() else []
        match = nearest(path.name, neighbours, cutoff=0.8)
        mend = f"did you mean {path.with_name(match)}?" if match else "check the path"
        raise ConfigError.at(str(path), f"no such file; {mend}") from None
    except ConfigError:
        raise
    except (OSError, ValueError) as error:
        raise _failure("read", path, error) from None


def read_stream(stream: BinaryIO, source: str) -> bytes:
    """All of a stream, unless it is larger than any file that we read."""
    chunks, size = [], 0
    while chunk := stream.read(2**16):
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_READ:
            message = f"larger than the limit of {MAX_READ >> 20} MB for any file"
            raise ConfigError.at(source, message)
    return b"".join(chunks)


def write_file(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a failure leaves the old one whole."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{os.urandom(6).hex()}.schedreg"
    try:
        if path.exists() and not path.is_file():  # a pipe or device must not be replaced
            path.write_bytes(content)
            return
        with draft.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise _failure("write", path, error) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _failure(action: str, path: Path, error: Exception) -> ConfigError:
    reason = getattr(error, "strerror", None) or error
    return ConfigError.at(str(path), f"cannot {action} it: {reason}")
