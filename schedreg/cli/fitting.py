"""The commands that call the user's sampler."""

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

from schedreg._api.resolver import only_schedule
from schedreg._discovery.plugins import import_file
from schedreg._stored.destination import check_destination
from schedreg._stored.disk import read_file
from schedreg.cli.output import emit
from schedreg.cli.sources import build_labelled, one_source, open_sources
from schedreg.cli.terminal import FINE, columns, say, show
from schedreg.errors import ConfigError, suggest
from schedreg.fitting.fitter import Fitter
from schedreg.fitting.result import Fit, unless_fit
from schedreg.fitting.runs import Run
from schedreg.fitting.scoring import Scorer
from schedreg.schedule import Schedule

Prepared = TypeVar("Prepared")

_STDOUT, _STDERR = 1, 2


def score(arguments: Namespace) -> int:
    sampler = _Sampler(arguments.run)
    scorer = sampler.knowing_its_types(
        lambda: Scorer(build_labelled(arguments), _reference(arguments))
    )
    with sampler.running() as run:
        errors = scorer.score(run)
    say(f"note: errors are measured from {scorer.reference}")
    show(columns([("schedule", "error"), *((name, f"{e:.4g}") for name, e in errors.items())]))
    return FINE


def fit(arguments: Namespace) -> int:
    output = None if arguments.output == "-" else arguments.output
    if output is not None:
        check_destination(output, unless_fit)
    sampler, name = _Sampler(arguments.run), one_source(arguments, "fit").label
    options = arguments.budget, not arguments.no_step_weights
    fitter = sampler.knowing_its_types(
        lambda: Fitter(_schedule(arguments, "fit"), name, _reference(arguments), *options)
    )
    try:
        with sampler.running() as run:
            result = fitter.fit(run)
    except BaseException:  # Ctrl-C, a time limit, or a failure of the sampler
        best = fitter.so_far()
        if best and (best.improved or not (output and os.path.exists(output))):
            output = output and _unused(output)
            say(f"Stopped early; this is the best so far{f', saved as {output}' * bool(output)}.")
            _deliver(best, output)
        raise
    _deliver(result, output)
    return FINE


def _unused(path: str) -> str:
    """A stopped fit replaces nothing, since a finished one is likely to be better."""
    stem, ending = os.path.splitext(path)
    names = chain(
        [path, f"{stem}-stopped{ending}"], (f"{stem}-stopped-{n}{ending}" for n in count(2))
    )
    return next(name for name in names if not os.path.isfile(name))


def _deliver(result: Fit, output: str | None) -> None:
    say(result)
    text = [result.to_yaml().encode()]
    try:
        emit(text, output, unless_fit)
    except ConfigError:  # the disk has changed since it was checked
        emit(text, None)
        raise


def _reference(arguments: Namespace) -> Schedule | None:
    if arguments.reference is None:
        return None
    return _schedule(Namespace(words=arguments.reference, key=None, name=None), "--reference")


def _schedule(arguments: Namespace, taker: str) -> Schedule:
    source = one_source(arguments, taker)
    return only_schedule(open_sources([source], arguments)[0], source.address)


class _Sampler:
    """The user's file. Its errors pass through, with their traceback."""

    def __init__(self, address: str) -> None:
        self._path, _, self._name = address.rpartition(":")
        if not (self._path.endswith(".py") and self._name.isidentifier()):
            hint = "write --run as FILE.py:NAME, where NAME is a function in it"
            raise ConfigError.at(address, hint)
        self._members: dict[str, Any] | None = None
        self._its_folder = os.getcwd()

    def knowing_its_types(self, prepare: Callable[[], Prepared]) -> Prepared:
        """Loading a model is slow, so input is checked first; but the file may register a type."""
        try:
            return prepare()
        except ConfigError as error:
            if "unknown" not in str(error):
                raise
        with self.running():
            pass
        return prepare()

    @contextmanager
    def running(self) -> Iterator[Run]:
        """It gets its own arguments and working folder, and leaves standard output to us."""
        arguments, folder = sys.argv, os.getcwd()
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        sys.argv = [self._path]
        try:
            with _output_to_stderr():
                os.chdir(self._its_folder)
                yield self._function()
        except SystemExit as error:
            say(f"{self._path} exited before the work was done ({error.code})")
            raise SystemExit(1) from None
        finally:
            self._its_folder, sys.argv = os.getcwd(), arguments
            os.chdir(folder)
            signal.signal(signal.SIGTERM, handler)

    def _function(self) -> Run:
        if self._members is None:
            read_file(self._path)  # for our message if it is missing
            self._members = vars(import_file(Path(self._path)))
        if self._name not in self._members:
            names = [key for key, each in self._members.items() if callable(each) and key[0] != "_"]
            hint = suggest(self._name, names)
            raise ConfigError.at(self._path, f"defines no {self._name}; {hint}")
        run: Run = self._members[self._name]
        return run


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """That of child processes and native code too."""
    saved = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, _STDOUT)
        os.close(saved)
