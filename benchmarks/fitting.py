"""Fitted steps against the best of diffusers' solvers, and the cost of a step and of a fit.

FASHION_MNIST names the folder with that data. BENCHMARK_CACHE names one for the trained network
and the rivals' errors, which do not change from one run to the next.
"""

import os
import time
import tracemalloc
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from diffusers import UniPCMultistepScheduler
from transformers import ResNetModel

import schedreg
from benchmarks.fitted_models import Cifar, Flow, distance
from benchmarks.timing import duration, heading, race, row

DATA = os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
CACHE = Path(os.environ.get("BENCHMARK_CACHE", "build/fitting"))
COUNTS = 4, 6, 10
STOCK_COUNTS = 4, 6, 8, 10, 12, 16, 20, 25, 32, 48, 64, 96, 128
# The search's settings were chosen with the training seed 0, and the noise seeds 0 to 3 and 100.
TRAINING_SEED, TEST_SEED, FIT_SEEDS, FIT_SAMPLES = 1, 1, (11, 12, 13), 8
FEATURE_SAMPLES = 24
PICTURE = "docs/fitted.png"


@cache
def resnet():
    return ResNetModel.from_pretrained("microsoft/resnet-50").eval()


@torch.no_grad()
def features(images):
    pixels = torch.tensor(images[:FEATURE_SAMPLES]) / 2 + 0.5
    pixels = torch.nn.functional.interpolate(pixels, 224, mode="bilinear")
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return resnet()((pixels - mean) / std).pooler_output.numpy()


def fitted(model, steps, seed, budget):
    """The fit's error on the test noise, its network calls, and its test samples."""
    run, calls = model.sampler(seed, FIT_SAMPLES), []

    def counted(schedule):
        calls.append(FIT_SAMPLES * schedule.steps)
        return run(schedule)

    result = schedreg.fit(counted, model.start(steps), budget=budget)
    images = model.sampler(model.test_seed, model.test_samples)(result.schedule)
    return distance(images, model.goal()), sum(calls), images


def steps_to_match(error, steps, error_at):
    """Linear in log-log between the two counts that enclose the error."""
    fewer = steps
    for more in (count for count in STOCK_COUNTS if count > steps):
        if error_at(more) <= error:
            errors = [error_at(more), error_at(fewer)]
            match = np.exp(np.interp(np.log(error), np.log(errors), np.log([more, fewer])))
            return f"{match:.1f} ({match / steps:.2f}x)"
        fewer = more
    return f"over {fewer}"


def compare(name, model, steps, seeds, eulers=(), budget=100):
    """One row of the table, for the median of the fits."""

    def best_of(rivals):
        return lambda count: min(model.stock_errors(count, rivals(count)).values())

    fits = sorted((fitted(model, steps, seed, budget) for seed in seeds), key=lambda each: each[0])
    error, _, images = fits[len(fits) // 2]
    stock = model.stock_errors(steps, model.rivals(steps))
    rival = min(stock, key=stock.get)
    pair, goal = (model.stock(*rival, steps), images), features(model.goal())
    row(
        name,
        steps,
        f"{stock[rival]:.3f} ({', '.join(rival)})",
        f"{error:.3f}" + f" ({fits[0][0]:.3f} to {fits[-1][0]:.3f})" * (len(fits) > 1),
        steps_to_match(error, steps, best_of(model.rivals)),
        steps_to_match(error, steps, best_of(lambda _: eulers)) if eulers else "",
        ", ".join(f"{distance(features(each), goal):.3f}" for each in pair),
        f"{max(each[1] for each in fits):,}",
    )
    return {f"{rival[0]}, {steps} steps": pair[0], f"fitted, {steps} steps": images}


def draw(rows):
    figure, axes = plt.subplots(len(rows), figsize=(9, 3.6), gridspec_kw={"hspace": 0.05})
    for ax, (label, batch) in zip(axes, rows.items(), strict=True):
        ax.imshow(np.hstack(batch[:8].transpose(0, 2, 3, 1) / 2 + 0.5), interpolation="nearest")
        ax.set(xticks=[], yticks=[])
        ax.set_ylabel(label, rotation=0, ha="right", va="center")
    figure.savefig(PICTURE, dpi=100, bbox_inches="tight")


def compare_on_cifar(counts=COUNTS):
    model = Cifar(CACHE, TEST_SEED)
    for steps in counts:
        rows = compare("CIFAR-10", model, steps, FIT_SEEDS)
        if steps == 6:
            draw({"many steps": model.goal()} | rows)


def compare_on_flow():
    for name, guidance in (("flow", 1), ("flow, guidance 4", 4)):
        model = Flow(CACHE, TEST_SEED, DATA, guidance, TRAINING_SEED)
        eulers = [("Euler", each) for each in model.spacings]
        for steps in COUNTS:
            compare(name, model, steps, FIT_SEEDS, eulers)
        compare(f"{name}, `budget=11`", model, 6, FIT_SEEDS, eulers, budget=11)


def time_steps(numbers, steps=10):
    rows = [[1.0, -0.1, 0.03, -0.02, 0.01][: step + 2] for step in range(steps)]
    levels = schedreg.build(type="flow_linear", steps=steps)[:-1]
    schedule = schedreg.build(type="explicit_flow", values=levels, step_weights=rows)
    unipc = UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True)
    noise, slope = torch.randn(2, 1, numbers // 4, 2, 2)

    def ours(_):
        x, step = noise, schedule.stepper()
        for i in range(steps):
            x = step(i, x, slope)

    def theirs(_):
        x = noise
        unipc.set_timesteps(steps)
        for timestep in unipc.timesteps:
            x = unipc.step(slope, timestep, x).prev_sample

    mine, other, setup = race(ours, theirs, lambda _: unipc.set_timesteps(steps))
    other -= setup
    row(f"{numbers:,}", duration(mine / steps), duration(other / steps), f"{other / mine:.1f}x")


def weigh_fit(samples=16, numbers=10**7):
    """What a fit adds to the peak memory of a run in chunks of one. The data's variance is 1."""
    noise = np.random.default_rng(0).standard_normal((samples, numbers), np.float32)
    finished = np.empty_like(noise)

    def run(schedule):
        for place, x in enumerate(noise[:, None]):
            step = schedule.stepper()
            for i, s in enumerate(schedule[:-1]):
                x = step(i, x, x * ((2 * s - 1) / (s**2 + (1 - s) ** 2)))
            finished[place] = x[0]
        return finished

    start, began = schedreg.build(type="flow_linear", steps=6), time.perf_counter()
    tracemalloc.start()
    run(start)
    alone = tracemalloc.get_traced_memory()[1]
    schedreg.fit(run, start, budget=10)
    added = (tracemalloc.get_traced_memory()[1] - alone) / 1e6
    tracemalloc.stop()
    took = duration(time.perf_counter() - began)
    print(f"A fit on {samples} samples of {numbers:,} numbers adds {added:.0f} MB ({took}).")


def main():
    CACHE.mkdir(parents=True, exist_ok=True)
    matches = "stock steps to match", "Euler steps to match"
    heading("model", "steps", "best stock", "fitted", *matches, "features: stock, fitted", "calls")
    compare_on_cifar()
    compare_on_flow()
    print()
    heading("numbers", "a step with four slopes", "UniPC's step", "ratio")
    for numbers in (3072, 10**6):
        time_steps(numbers)
    print()
    weigh_fit()
