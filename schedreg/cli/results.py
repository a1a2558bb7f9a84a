"""The commands that turn sources into numbers, pictures or a comparison."""

import io
import os
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from schedreg._comparison.pairs import compare
from schedreg._stored.destination import unless_result
from schedreg.cli.formats import WRITERS
from schedreg.cli.output import emit
from schedreg.cli.sources import build_all, build_labelled, one_source, open_sources, split_sources
from schedreg.cli.terminal import FINE, FOUND, progress, show, width
from schedreg.errors import ConfigError

_DATA_ENDINGS = (".txt", ".csv", ".json", ".npz")
_IMAGE_ENDINGS = (".png", ".svg", ".pdf")
_MISLEADING_ENDINGS = (*_IMAGE_ENDINGS, ".npy", ".pt", ".yaml", ".yml")


def build(arguments: Namespace) -> int:
    source = one_source(arguments, "build")
    ending = _ending(arguments.output)
    if not arguments.format and ending in _MISLEADING_ENDINGS:
        raise ConfigError(f"{arguments.output}: end the name in .txt, .csv, .json or .npz")
    chosen = arguments.format or (ending[1:] if ending[1:] in WRITERS else "text")
    if chosen == "npz" and not arguments.output and sys.stdout.isatty():
        raise ConfigError("npz is not text; add -o FILE")
    (experiment,) = open_sources([source], arguments)
    emit(WRITERS[chosen](build_all(experiment)), arguments.output, unless_result(*_DATA_ENDINGS))
    return FINE


def plot(arguments: Namespace) -> int:
    from schedreg import plotting

    ending = _ending(arguments.output)
    if arguments.output and ending not in _IMAGE_ENDINGS:
        raise ConfigError(f"{arguments.output}: end the name in .png, .svg or .pdf")
    chart = plotting.make_chart(build_labelled(arguments), arguments.view)
    if not arguments.output:
        color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        show(plotting.draw_text(chart, width(), color))
        return FINE
    figure = plotting.import_matplotlib("figure").Figure(figsize=(7, 4.2), layout="constrained")
    plotting.draw(chart, figure.subplots())
    image = io.BytesIO()
    figure.savefig(image, format=ending[1:], dpi=130)
    emit([image.getvalue()], arguments.output, unless_result(*_IMAGE_ENDINGS))
    return FINE


def diff(arguments: Namespace) -> int:
    sources = split_sources(arguments.words)
    if len(sources) != 2:
        raise ConfigError(f"diff takes two sources, got {len(sources)}")
    first, second = open_sources(sources, arguments, keep_numbers=True)
    labels = sources[0].label, sources[1].label
    watch = partial(progress, activity="comparing")
    comparison = compare(first, second, labels, arguments.rtol, arguments.view, watch)
    show(str(comparison))
    return FINE if comparison.same else FOUND


def _ending(output: str | None) -> str:
    return Path(output or "").suffix.lower()
