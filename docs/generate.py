"""Writes reference.md from the built-in classes, and the README's plot."""

from pathlib import Path

import schedreg
from schedreg._config.descriptions import kind_of, manual, parameters
from schedreg.schedules import schedreg_schedules
from schedreg.transforms import schedreg_transforms

DOCS = Path(__file__).parent
INTRODUCTION = """\
# Types and transforms

Generated from the classes by `python docs/generate.py`. `schedreg describe TYPE` prints the same.

Every schedule also takes [`decimals`](reproducibility.md) and `transforms`. N or T is `steps`.
The index i runs from the noisiest level and t from the cleanest beta; i/(N-1) is 0 when N is 1.
S(x) is 1/(1 + e^-x), and "nearest" takes a half to the even number.

```pycon
>>> import schedreg
```
"""


def section(cls):
    module = "schedules" if cls.role == "schedule" else "transforms"
    blocks = [f"### `{cls._type_name()}`"]
    for block in manual(cls).split("\n\n"):
        blocks.append(f"```pycon\n{block}\n```" if block.startswith(">>>") else block)
    if own := parameters(cls):
        rows = [f"| `{p.name}` | {p.default} | {p.accepts} | {p.meaning} |" for p in own]
        heading = ["| parameter | default | accepts | meaning |", "| --- | --- | --- | --- |"]
        blocks.append("\n".join(heading + rows))
    kinds = f" For {kind_of(cls).replace(',', ', ')} schedules." if module == "transforms" else ""
    return "\n\n".join([*blocks, f"Class: `schedreg.{module}.{cls.__name__}`.{kinds}"])


def reference_page():
    groups = {
        f"{kind.title()} schedules": [cls for cls in schedreg_schedules() if cls.kind == kind]
        for kind in ("beta", "sigma", "flow")
    } | {"Transforms": schedreg_transforms()}
    index = "\n".join(
        f"- {title}: "
        + ", ".join(f"[{name}](#{name})" for name in (cls._type_name() for cls in classes))
        for title, classes in groups.items()
    )
    parts = [f"## {title}\n\n" + "\n\n".join(map(section, own)) for title, own in groups.items()]
    return "\n\n".join([INTRODUCTION + "\n" + index, *parts]) + "\n"


def draw_plot():
    model = {"type": "scaled_linear", "steps": 1000}
    names = ("karras", "exponential", "align_your_steps", "beta_quantile", "timestep_spacing")
    ax = schedreg.plot({name: schedreg.build(type=name, steps=20, model=model) for name in names})
    ax.set_title("Five ways to spend 20 steps on Stable Diffusion")
    ax.figure.set_size_inches(7, 3.8)
    ax.figure.savefig(DOCS / "schedules.png", dpi=110)


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference_page(), encoding="utf-8")
    draw_plot()
