"""Schedules as curves, on Matplotlib axes or in a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from schedreg._api.resolver import Resolver, Sources, labelled
from schedreg._config.roles import DEFAULT_CATALOGUE
from schedreg._kinds import KINDS
from schedreg._numbers.floats import quietly
from schedreg._numbers.targets import Target
from schedreg._text.spelling import view_name
from schedreg.errors import ConfigError, SchedregError, printable, shorten, suggest
from schedreg.maths import Array, indices, ramp
from schedreg.schedule import Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

View = Literal["values", "sigmas", "alphas_cumprod", "log_snr"]

_VIEW_LABELS = {"sigmas": "sigma", "alphas_cumprod": "alpha-bar", "log_snr": "log-SNR"}
_MOST_POINTS = 2000
_MOST_MARKERS = 50
_MOST_LABELS = 10
_LONGEST_LABEL = 50


class Curve(NamedTuple):
    label: str
    x: Array
    y: Array


class Chart(NamedTuple):
    curves: list[Curve]
    x_label: str
    y_label: str
    is_log: bool

    def labelled(self) -> list[int]:
        """The curves that the legend names: all, or an even sample of a large sweep."""
        count = len(self.curves)
        return [round(at * (count - 1)) for at in ramp(min(count, _MOST_LABELS))]


def plot(*schedules: Sources, view: View | None = None, ax: Axes | None = None) -> Axes:
    """Overlay schedules on Matplotlib axes, new ones unless `ax` is given, and return the axes.

    Each may be a `Schedule`, any source that `build` takes, an `Experiment` or a dict from label
    to source. `view` defaults to the values, or to the log-SNR where the kinds differ. Training
    schedules by themselves show their density, weight and the product over log-SNR.
    """
    chart = make_chart(list(labelled(Resolver(DEFAULT_CATALOGUE), schedules)), view)
    if ax is None:
        ax = import_matplotlib("pyplot").subplots(layout="constrained")[1]
    draw(chart, ax)
    return ax


def make_chart(schedules: Sequence[tuple[str, Schedule]], view: str | None) -> Chart:
    if not schedules:
        raise ConfigError("nothing to plot; give at least one schedule")
    kinds = [KINDS[name] for name in sorted({schedule.kind for _, schedule in schedules})]
    if view is None and not any(kind.has_steps for kind in kinds):
        curves = [curve for label, noise in schedules for curve in _training_curves(label, noise)]
        return Chart(curves, "log-SNR", "density and weight", is_log=True)
    labels = {"values": " or ".join(kind.label for kind in kinds), **_VIEW_LABELS}
    view = view_name(view or ("values" if len(kinds) == 1 else "log_snr"))
    if view not in labels:
        raise ConfigError(f"unknown view {shorten(view)!r}; {suggest(view, labels)}")
    is_log = view == "sigmas" or (view == "values" and any(kind.spans_decades for kind in kinds))
    # Betas count from the cleanest step and levels from the noisiest, so only alike ones share x.
    grids = {(KINDS[each.kind].has_final_zero, each.steps) for _, each in schedules}
    by_step = len(grids) == 1 and all(kind.has_steps for kind in kinds)
    from_cleanest = all(kind.is_model for kind in kinds)
    if by_step:
        x_label = "timestep" if from_cleanest else "step"
    else:
        x_label = f"progress, {'cleanest to noisiest' if from_cleanest else 'noisiest to cleanest'}"
    curves = []
    for label, schedule in schedules:
        kind = KINDS[schedule.kind]
        y = kind.levels_of(getattr(schedule, view))
        x = indices(len(y)) if by_step else ramp(len(y))
        if not kind.has_steps:
            x = _shares_below(schedule)
        if not (kind.has_final_zero or from_cleanest):
            x = 1 - x
        curves.append(_curve(label, x, y, is_log))
    return Chart(curves, x_label, labels[view], is_log)


def _curve(label: str, x: Array, y: Array, is_log: bool, suffix: str = "") -> Curve:
    shown = np.flatnonzero(np.isfinite(x) & np.isfinite(y) & ((y > 0) | (not is_log)))
    if len(shown) > _MOST_POINTS:
        shown = shown[(ramp(_MOST_POINTS) * (len(shown) - 1)).astype(np.intp)]
    return Curve(shorten(printable(label), _LONGEST_LABEL) + suffix, x[shown], y[shown])


def _shares_below(noise: Schedule) -> Array:
    """The share of a training schedule's draws that are cleaner than each of its values."""
    from schedreg.training.draws import RECORDED_U

    shares = noise.columns.get("probabilities")
    return RECORDED_U if shares is None else shares.cumsum() - shares / 2


@quietly
def _training_curves(label: str, noise: Schedule) -> list[Curve]:
    """The weight is shown on the noise's error, so that curves of any targets can be compared."""
    log_snr, weights, config = noise.log_snr, noise.columns["weights"], noise.config
    if len(log_snr) < 2:
        raise ConfigError(f"{label} draws one level only, so it has no density to plot")
    shares = noise.columns.get("probabilities", np.gradient(_shares_below(noise)))
    density = shares / -np.gradient(log_snr)
    if config["target"]:
        snr = np.exp(log_snr)
        weights = weights * Target(config["target"], config["sigma_data"]).error_scale(snr) / snr
    parts = {"density": density, "weight": weights, "product": density * weights}
    return [_curve(label, log_snr, y, True, f": {name}") for name, y in parts.items()]


def draw(chart: Chart, ax: Axes) -> None:
    count, lines = len(chart.curves), []
    is_crowded = count > _MOST_LABELS
    shades = import_matplotlib("cm").viridis(ramp(count)) if is_crowded else [None] * count
    for curve, shade in zip(chart.curves, shades, strict=True):
        marker = "." if len(curve.x) <= _MOST_MARKERS and shade is None else None
        lines += ax.plot(curve.x, curve.y, marker=marker, color=shade, label=curve.label)
    ax.set(xlabel=chart.x_label, ylabel=chart.y_label, yscale="log" if chart.is_log else "linear")
    ax.grid(alpha=0.3)
    if chart.x_label in ("step", "timestep"):
        ax.locator_params(axis="x", integer=True)
    earlier = [line for line in ax.lines[:-count] if not str(line.get_label()).startswith("_")]
    named = [*earlier, *(lines[at] for at in chart.labelled())]
    title = f"{_MOST_LABELS} of {count}" if is_crowded else None
    # Names are set afterwards, since a legend hides `_name` and typesets `$name$`.
    legend = ax.legend(named, ["name"] * len(named), title=title, fontsize="small")
    for text, line in zip(legend.get_texts(), named, strict=True):
        text.set(text=line.get_label(), parse_math=False)


def draw_text(chart: Chart, width: int, color: bool) -> str:
    """The chart for a terminal. Without colour, each curve has a character of its own."""
    from uniplot import plot_to_string

    curves = [chart.curves[at] for at in chart.labelled() if len(chart.curves[at].x)]
    if not curves:
        raise ConfigError(f"no finite {chart.y_label} to plot; choose another --view")
    title = f"{chart.y_label}{' (log axis)' if chart.is_log else ''} by {chart.x_label}"
    if len(chart.curves) > _MOST_LABELS:
        title += f", {_MOST_LABELS} of {len(chart.curves)} curves"
    text: str = plot_to_string(
        xs=[curve.x for curve in curves],
        ys=[curve.y for curve in curves],
        legend_labels=[curve.label for curve in curves],
        title=title,
        lines=True,
        y_as_log=chart.is_log,
        x_gridlines=[],
        y_gridlines=[],
        color=color,
        character_set="braille" if color else "ascii",
        force_ascii_characters=list("+x#o*~%@=&"),
        width=max(width - 16, 20),
        line_length_hard_cap=max(width, 40),
    )
    return text


def import_matplotlib(module: str) -> ModuleType:
    try:
        return import_module(f"matplotlib.{module}")
    except ImportError as error:
        hint = "install schedreg's `plot` extra, or `pip install matplotlib`"
        raise SchedregError(f"image plots need Matplotlib; {hint}") from error
