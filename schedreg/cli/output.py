"""Where a command's result goes."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from schedreg.cli.terminal import reader_may_leave
from schedreg.errors import ConfigError
from schedreg.files.disk import write_file
from schedreg.files.lock import SUFFIX


def emit(content: bytes, output: str | None, inputs: Iterable[str] = ()) -> None:
    """Write to the file `output`, which must be none of `inputs`, or else to standard output."""
    if output is None or output == "-":
        with reader_may_leave(sys.stdout):
            sys.stdout.buffer.write(content)
        return
    if output.endswith(SUFFIX):
        raise ConfigError(f"{output}: only `schedreg lock` writes lock files; choose another name")
    for path in inputs:
        if os.path.isfile(output) and os.path.isfile(path) and os.path.samefile(output, path):
            raise ConfigError(f"{output}: this would overwrite the input; choose another file")
    write_file(Path(output), content)
