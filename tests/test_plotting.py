import sys

import pytest
from matplotlib.figure import Figure

import schedreg
from schedreg import build
from tests.support import CONFIGS

KARRAS = build(type="karras", steps=5)


def draw(*schedules, **options):
    ax = Figure().subplots()
    assert schedreg.plot(*schedules, ax=ax, **options) is ax
    return ax, [text.get_text() for text in ax.get_legend().get_texts()]


def test_sigmas_are_drawn_on_a_log_axis_without_the_final_zero():
    ax, names = draw(KARRAS, {"type": "exponential", "steps": 5})
    assert (ax.get_yscale(), ax.get_ylabel(), ax.get_xlabel()) == ("log", "sigma", "step")
    assert ax.lines[0].get_ydata().tolist() == KARRAS[:-1]
    assert names == ["karras, 5 steps", "exponential, 5 steps"]


def test_mixed_kinds_share_log_snr_from_noisiest_to_cleanest():
    ax, names = draw(CONFIGS / "zero-terminal-snr.yaml", build(type="flow_linear", steps=4))
    assert ax.get_ylabel() == "log-SNR"
    assert names[:2] == ["train", "sample"]
    assert [len(line.get_xdata()) for line in ax.lines] == [999, 10, 3]  # zero SNR is left out
    for line in ax.lines:
        heights = [y for _, y in sorted(line.get_xydata().tolist())]
        assert heights == sorted(heights)


def test_labels_stay_text_and_earlier_curves_stay_in_the_legend():
    ax, _ = draw({"_a $\\nothing$": KARRAS})
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_texts()[0].get_text() == "_a $\\nothing$"
    ax, _ = draw({"first": KARRAS})
    schedreg.plot({"second": KARRAS}, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["first", "second"]


def test_a_large_sweep_is_drawn_whole_under_a_short_legend():
    ax, names = draw(
        schedreg.loads(f"{{type: karras, steps: 9, sweep: {{rho: {[*range(1, 41)]}}}}}")
    )
    assert (len(ax.lines), len(names), names[-1]) == (40, 10, "schedule[rho=40]")


@pytest.mark.parametrize("view", ["values", "sigmas", "alphas_cumprod", "log_snr"])
@pytest.mark.parametrize("name", ["zero-terminal-snr", "flux-dev", "rho-sweep"])
def test_terminal_plots_fit_80_columns(cli, name, view):
    status, out, err = cli("plot", CONFIGS / f"{name}.yaml", "--view", view)
    assert (status, err) == (0, "")
    assert max(map(len, out.splitlines())) <= 80
    assert "+" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    "words",
    [
        ["exponential", "steps=1"],
        ["linear", "steps=5", "beta_start=0.02"],
        ["exponential", "steps=9", "sigma_min=1e-200", "sigma_max=1e200"],
        ["karras", "steps=9", "sigma_min=1", "sigma_max=1.0001"],
    ],
)
def test_terminal_plots_of_odd_shapes(cli, words):
    status, out, _ = cli("plot", *words)
    assert (status, "+" in out) == (0, True)


@pytest.mark.parametrize(
    ("ending", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_images(cli, tmp_path, ending, start):
    assert cli("plot", "karras", "steps=9", "karras", "steps=20", "-o", f"a.{ending}").status == 0
    assert (tmp_path / f"a.{ending}").read_bytes().startswith(start)


def test_without_matplotlib_only_images_fail(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "`plot` extra" in cli("plot", "karras", "steps=9", "-o", "a.png").err
    assert cli("plot", "karras", "steps=9").status == 0
