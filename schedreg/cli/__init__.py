"""The `schedreg` command."""

import gc
import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from schedreg.cli.arguments import parse_arguments
from schedreg.cli.terminal import report, say
from schedreg.errors import SchedregError

_INTERRUPTED = 130


def start() -> NoReturn:
    """Run the command as a process."""
    # Start-up makes many objects and no garbage, and on exit the system frees all. Collecting at
    # either time would take a sixth of a short run.
    gc.set_threshold(200_000)
    for stream, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, stream) is None:  # closed by the caller
            setattr(sys, stream, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # Under PYTHONUNBUFFERED, Python drops what a write leaves over. We flush by ourselves.
        sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    arguments = parse_arguments(None)
    # Only a user's sampler multiplies large matrices, and needs a thread on every core.
    if not hasattr(arguments, "run"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = _execute(arguments)
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    return _execute(parse_arguments(argv))


def _execute(arguments: Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for names and plots on a narrow encoding
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            return _run(arguments)
    except SchedregError as error:
        return report(error)
    except MemoryError:
        return report(SchedregError("out of memory; use fewer steps or schedules"))
    except KeyboardInterrupt:
        return _INTERRUPTED


def _run(arguments: Namespace) -> int:
    # Imported only now, and only for this command, so that `--help` is instant.
    from schedreg._stored.disk import noting_inputs

    module, function = arguments.handler.split(":")
    handler = getattr(import_module(f"schedreg.cli.{module}"), function)
    if arguments.plugin:
        from schedreg._config.roles import DEFAULT_CATALOGUE

        sys.path.append(os.getcwd())  # as under `python -m schedreg`
        for reference in dict.fromkeys(arguments.plugin):
            DEFAULT_CATALOGUE.add_plugin(reference)
    with noting_inputs():
        status: int = handler(arguments)
    return status
