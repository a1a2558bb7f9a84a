"""Where a command's result goes."""

import sys
from collections.abc import Iterable

from schedreg._stored.destination import Objection, unless_result, write_file
from schedreg.cli.terminal import reader_may_leave


def emit(chunks: Iterable[bytes], output: str | None, objection: Objection | None = None) -> None:
    """Write to the file `output`, or else to standard output."""
    if output is None or output == "-":
        with reader_may_leave(sys.stdout):
            sys.stdout.buffer.writelines(chunks)
    else:
        write_file(output, chunks, objection or unless_result())
