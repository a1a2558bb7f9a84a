"""The commands that call the user's sampler."""

import os
from argparse import Namespace
from pathlib import Path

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


def score(arguments: Namespace) -> int:
    scorer = Scorer(build_labelled(arguments), _reference(arguments))
    errors = scorer.score(_load_run(arguments.run))
    say(f"note: errors are measured from {scorer.reference}")
    show(columns([("schedule", "error"), *((name, f"{e:.4g}") for name, e in errors.items())]))
    return FINE


def fit(arguments: Namespace) -> int:
    start, output = _schedule(arguments, "fit"), arguments.output
    fitter = Fitter(start, _reference(arguments), arguments.budget)
    if output not in (None, "-"):
        check_destination(output, unless_fit)
    run = _load_run(arguments.run)
    try:
        result = fitter.fit(run)
    except BaseException:  # Ctrl-C, or a failure of the sampler
        best = fitter.so_far()
        if best and (best.improved or not (output and os.path.exists(output))):
            say("Stopped early; this is the best so far.")
            _deliver(best, output)
        raise
    _deliver(result, output)
    return FINE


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


def _load_run(address: str) -> Run:
    """Errors in the user's file pass through, with their traceback."""
    path, _, name = address.rpartition(":")
    if not (path.endswith(".py") and name.isidentifier()):
        raise ConfigError.at(address, "write --run as FILE.py:NAME, where NAME is a function in it")
    read_file(path)  # for our message if it is missing
    members = vars(import_file(Path(path)))
    if name not in members:
        functions = [key for key, value in members.items() if callable(value) and key[0] != "_"]
        raise ConfigError.at(path, f"defines no {name}; {suggest(name, functions)}")
    run: Run = members[name]
    return run
