"""Counts of tokens from the masked diffusion plugin, which need not be installed."""

import sys
from importlib import import_module
from pathlib import Path

import schedreg
from benchmarks.timing import SCHEDREG, duration, heading, process, race, row

PROJECT = Path(__file__).parent.parent / "plugins" / "schedreg-masked"
RULES = ("floor", "maskgit", "dream", "llada")
SIZES = ((256, 16), (2560, 160), (25_600, 1600), (10**6, 1000))  # tokens, and steps


def counting(rule, length, steps):
    tokens = {"type": "masked.whole_tokens", "length": length, "rule": rule}
    transforms = [{"type": "masked.cosine_warp"}, tokens]

    def count(k):
        schedule = schedreg.build(type="flow_linear", steps=steps, shift=k, transforms=transforms)
        return schedule.columns["unmask_counts"]

    return count


def command(length, steps):
    words = f"build maskgit length={length} steps={steps} --format json --plugin schedreg_masked"
    return process(SCHEDREG, *words.split(), cwd=PROJECT)


def main():
    sys.path.insert(0, str(PROJECT))
    for transform in import_module("schedreg_masked").schedreg_transforms():
        schedreg.register(transform)
    heading(
        "counts on a cosine", *(f"{length:,} tokens, {steps:,} steps" for length, steps in SIZES)
    )
    for rule in RULES:
        times = race(*(counting(rule, *size) for size in SIZES))
        row(f"`build`, by the rule `{rule}`", *map(duration, times))
    times = race(*(command(*size) for size in SIZES), rounds=3)
    row("`schedreg build maskgit`", *map(duration, times))
