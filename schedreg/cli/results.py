"""The commands that turn sources into numbers, pictures or configs."""

import io
import os
import sys
from argparse import Namespace
from collections import Counter
from functools import partial
from pathlib import Path

from schedreg._files.comparison import compare
from schedreg.cli.formats import WRITERS
from schedreg.cli.output import emit
from schedreg.cli.sources import build_all, open_sources, split_sources
from schedreg.cli.terminal import FINE, FOUND, progress, show, width
from schedreg.errors import ConfigError
from schedreg.schedule import Schedule

_IMAGE_FORMATS = ("png", "svg", "pdf")


def build(arguments: Namespace) -> int:
    source, *others = split_sources(arguments.words)
    if others:
        raise ConfigError(f"{others[0].location}: build takes one source, and then KEY=VALUE")
    ending = _ending(arguments.output)
    if not arguments.format and ending in (*_IMAGE_FORMATS, "npy", "pt", "yaml", "yml"):
        raise ConfigError(f"{arguments.output}: end the name in .txt, .csv, .json or .npz")
    chosen = arguments.format or (ending if ending in WRITERS else "text")
    if chosen == "npz" and not arguments.output and sys.stdout.isatty():
        raise ConfigError("npz is not text; add -o FILE")
    (experiment,) = open_sources([source], arguments.key, arguments.name)
    emit(WRITERS[chosen](build_all(experiment)), arguments.output)
    return FINE


def plot(arguments: Namespace) -> int:
    from schedreg import plotting

    ending = _ending(arguments.output)
    if arguments.output and ending not in _IMAGE_FORMATS:
        raise ConfigError(f"{arguments.output}: end the name in .png, .svg or .pdf")
    chart = plotting.make_chart(_labelled(arguments), arguments.view)
    if not arguments.output:
        color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        show(plotting.draw_text(chart, width(), color))
        return FINE
    figure = plotting.import_matplotlib("figure").Figure(figsize=(7, 4.2), layout="constrained")
    plotting.draw(chart, figure.subplots())
    image = io.BytesIO()
    figure.savefig(image, format=ending, dpi=130)
    emit([image.getvalue()], arguments.output)
    return FINE


def diff(arguments: Namespace) -> int:
    sources = split_sources(arguments.words)
    if len(sources) != 2:
        raise ConfigError(f"diff takes two sources, got {len(sources)}")
    first, second = open_sources(sources, arguments.key, arguments.name)
    labels = sources[0].label, sources[1].label
    comparison = compare(first, second, labels, partial(progress, activity="comparing"))
    show(str(comparison))
    return FINE if comparison.same else FOUND


def _ending(output: str | None) -> str:
    return Path(output or "").suffix.lower().removeprefix(".")


def _labelled(arguments: Namespace) -> list[tuple[str, Schedule]]:
    """Each schedule under its name; or, where names repeat, under what was typed for it."""
    sources = split_sources(arguments.words)
    opened = open_sources(sources, arguments.key, arguments.name)
    built = list(zip(sources, map(build_all, opened), strict=True))
    uses = Counter(name for _, schedules in built for name in schedules)
    return [
        (name if uses[name] == 1 else source.label + (f":{name}" if len(own) > 1 else ""), schedule)
        for source, own in built
        for name, schedule in own.items()
    ]
