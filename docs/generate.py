"""Writes reference.md from the built-in classes, and the README's plot."""

from collections import Counter
from pathlib import Path

import schedreg
from schedreg import training
from schedreg._config.descriptions import kind_of, manual, parameters
from schedreg.schedules import schedreg_schedules
from schedreg.transforms import schedreg_transforms

DOCS = Path(__file__).parent
INTRODUCTION = """\
# Types and transforms

Generated from the classes by `python docs/generate.py`. `schedreg describe TYPE` prints the same.

Every beta, sigma and flow schedule also takes [`decimals`](reproducibility.md) and `transforms`.
N or T is `steps`. The index i runs from the noisiest level and t from the cleanest beta; i/(N-1) is
0 when N is 1. S(x) is 1/(1 + e^-x), and "nearest" takes a half to the even number.

```pycon
>>> import schedreg
```
"""
SHARED = {
    "Training distributions": (
        "Each gives the level at a uniform number u. s is a flow level, and z the standard\n"
        "normal quantile function. All also take [the training keys](training.md#the-keys).",
        ("table", "draw", "target", "sigma_data", "weighting"),
    ),
    "Weightings": (
        "r is the SNR, 1/sigma^2, and s the flow level. [Weights](training.md#weights) explains W\n"
        "and c, and the keys that all take: `scale`, `snr_max` and `per_log_snr`.",
        ("scale", "snr_max", "per_log_snr"),
    ),
}


def section(cls, shared):
    blocks = [f"### `{cls.type_name()}`"]
    for block in manual(cls).split("\n\n"):
        blocks.append(f"```pycon\n{block}\n```" if block.startswith(">>>") else block)
    if own := [each for each in parameters(cls) if each.name not in shared]:
        rows = [f"| `{p.name}` | {p.default} | {p.accepts} | {p.meaning} |" for p in own]
        heading = ["| parameter | default | accepts | meaning |", "| --- | --- | --- | --- |"]
        blocks.append("\n".join(heading + rows))
    kinds = f" For {kind_of(cls).replace(',', ', ')} schedules." if cls.role == "transform" else ""
    module = cls.__module__.rpartition(".")[0]
    return "\n\n".join([*blocks, f"Class: `{module}.{cls.__name__}`.{kinds}"])


def reference_page():
    groups = {
        f"{kind.title()} schedules": [cls for cls in schedreg_schedules() if cls.kind == kind]
        for kind in ("beta", "sigma", "flow")
    } | {
        "Transforms": schedreg_transforms(),
        "Training distributions": training.schedreg_schedules(),
        "Weightings": training.schedreg_weightings(),
    }
    index, parts, seen = [], [], Counter()
    for title, classes in groups.items():
        links = []
        for name in (cls.type_name() for cls in classes):  # a repeated heading's anchor gets -1
            links.append(f"[{name}](#{name}{f'-{seen[name]}' if seen[name] else ''})")
            seen[name] += 1
        index.append(f"- {title}: {', '.join(links)}")
        opening, shared = SHARED.get(title, ("", ()))
        sections = (section(cls, shared) for cls in classes)
        parts.append("\n\n".join(filter(None, [f"## {title}", opening, *sections])))
    return "\n\n".join([INTRODUCTION + "\n" + "\n".join(index), *parts]) + "\n"


def draw_plot():
    model = {"type": "scaled_linear", "steps": 1000}
    names = ("karras", "exponential", "align_your_steps", "beta_quantile", "timestep_spacing")
    configs = {name: {"type": name, "steps": 20, "model": model} for name in names}
    configs["align_your_steps"]["preset"] = "sd15"
    ax = schedreg.plot(configs)
    ax.set_title("Five ways to spend 20 steps on Stable Diffusion")
    ax.figure.set_size_inches(7, 3.8)
    ax.figure.savefig(DOCS / "schedules.png", dpi=110)


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference_page(), encoding="utf-8")
    draw_plot()
