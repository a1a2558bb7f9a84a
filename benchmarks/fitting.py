"""Fitted schedules on google/ddpm-cifar10-32, through an unmodified diffusers pipeline."""

import copy
import time
from functools import cache
from itertools import pairwise

import diffusers
import matplotlib.pyplot as plt
import numpy as np
import torch
from transformers import ResNetModel

import schedreg
from benchmarks import gits
from benchmarks.timing import duration, heading, row

SOLVERS = {"Euler": 1, "DPM-Solver++ 2M": 2}
COUNTS = 4, 6, 10
KARRAS_COUNTS = 4, 6, 8, 10, 12, 15, 18, 22, 27, 33, 40, 50
FIT_SEED, FIT_SAMPLES = 0, 16
TEST_SEED, TEST_SAMPLES = 1, 32
PICTURE = "docs/fitted.png"


def karras(steps):
    return schedreg.build(type="karras", steps=steps, model={"use": "ddpm"})


@cache
def pipeline(order):
    if order == 1:
        pipe = diffusers.DDPMPipeline.from_pretrained("google/ddpm-cifar10-32")
        pipe.unet.to(memory_format=torch.channels_last)
        # The network runs in bfloat16 for speed, but a solver needs its sums in float32.
        pipe.unet.register_forward_hook(lambda _, __, out: type(out)(sample=out.sample.float()))
    else:
        pipe = copy.copy(pipeline(1))
    solver = diffusers.DPMSolverMultistepScheduler
    pipe.scheduler = solver.from_config(pipe.scheduler.config, solver_order=order)
    return pipe


def sampler(order, seed, samples):
    run = schedreg.diffusers.sampler(pipeline(order), seed=seed, batch_size=samples)
    return torch.autocast("cpu", torch.bfloat16)(lambda schedule: 2 * run(schedule) - 1)


@cache
def unseen_images(order, fingerprint, schedule):
    """The fingerprint tells apart schedules that differ only in their timesteps."""
    return sampler(order, TEST_SEED, TEST_SAMPLES)(schedule)


def images(order, schedule):
    return unseen_images(order, schedule.fingerprint, schedule)


def distance(a, b):
    return np.sqrt(((a - b).reshape(len(a), -1) ** 2).mean(1)).mean()


@cache
def resnet():
    return ResNetModel.from_pretrained("microsoft/resnet-50").eval()


@torch.no_grad()
def features(batch):
    pixels = torch.nn.functional.interpolate(torch.tensor(batch) / 2 + 0.5, 224, mode="bilinear")
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return resnet()((pixels - mean) / std).pooler_output.numpy()


def timed_fit(order, steps):
    run, spent = sampler(order, FIT_SEED, FIT_SAMPLES), []

    def timed(schedule):
        start = time.perf_counter()
        samples = run(schedule)
        spent.append(time.perf_counter() - start)
        return samples

    start = time.perf_counter()
    result = schedreg.fit(timed, karras(steps))
    total = time.perf_counter() - start
    return result, total, total / sum(spent) - 1


def steps_to_match(error_of, error):
    """Linear in log-log between the two Karras counts that enclose the error."""
    for fewer, more in pairwise(KARRAS_COUNTS):
        if error_of(karras(more)) <= error:
            errors = [error_of(karras(more)), error_of(karras(fewer))]
            return np.exp(np.interp(np.log(error), np.log(errors), np.log([more, fewer])))
    return KARRAS_COUNTS[-1]


def draw(rows):
    figure, axes = plt.subplots(len(rows), figsize=(9, 3.6), gridspec_kw={"hspace": 0.05})
    for ax, (label, batch) in zip(axes, rows.items(), strict=True):
        ax.imshow(np.hstack(batch[:8].transpose(0, 2, 3, 1) / 2 + 0.5), interpolation="nearest")
        ax.set(xticks=[], yticks=[])
        ax.set_ylabel(label, rotation=0, ha="right", va="center")
    figure.savefig(PICTURE, dpi=100, bbox_inches="tight")


def main():
    goal = images(2, karras(100))
    goal_features, teacher = features(goal), karras(gits.TEACHER_STEPS)
    costs = gits.step_costs(pipeline(2).unet, sampler(2, FIT_SEED, FIT_SAMPLES), teacher)
    names, later = ("Karras", "diffusers' default", "GITS", "fitted"), []
    heading("solver", "steps", *names, "Karras steps to match", "GITS' error over ours")
    for solver, order in SOLVERS.items():

        def error_of(schedule, order=order):
            return distance(images(order, schedule), goal)

        for steps in COUNTS:
            result, seconds, overhead = timed_fit(order, steps)
            default = schedreg.diffusers.from_config(pipeline(order).scheduler, steps)["sample"]
            paths = [gits.cheapest_path(teacher, costs, steps, each) for each in (0.9, 1, 1.15)]
            schedules = karras(steps), default, min(paths, key=error_of), result.schedule
            errors = [error_of(each) for each in schedules]
            match = steps_to_match(error_of, errors[-1])
            ratios = f"{match:.1f} ({match / steps:.1f}x)", f"{errors[2] / errors[3]:.1f}x"
            row(solver, steps, *(f"{error:.3f}" for error in errors), *ratios)
            seen = [distance(features(images(order, each)), goal_features) for each in schedules]
            cost = result.runs, duration(seconds), f"{overhead:.2%}"
            later.append((solver, steps, *(f"{each:.3f}" for each in seen), *cost))
            if (order, steps) == (1, 6):
                six = {"Karras, 6 steps": karras(6), "fitted, 6 steps": result.schedule}
                draw({"100 steps": goal} | {name: images(1, each) for name, each in six.items()})
    print()
    heading("solver", "steps", *names, "runs", "time", "outside `run`")
    for cells in later:
        row(*cells)
