"""A short version of GITS, as a peer for `fit`.

Chen et al. 2024, "On the Trajectory Regularity of ODE-based Diffusion Sampling".
"""

import numpy as np
import torch

import schedreg

TEACHER_STEPS = 60


def step_costs(unet, run, teacher):
    """How much further than the teacher an Euler step from i to j lands from the chord."""
    seen = []
    hook = unet.register_forward_hook(lambda _, given, out: seen.append((given[0], out.sample)))
    run(teacher)
    hook.remove()
    sigmas = teacher.to_torch()
    points, slopes = (torch.stack(each).float().flatten(2) for each in zip(*seen, strict=True))
    points = points * (1 + sigmas[:-1, None, None] ** 2).sqrt()
    points = torch.cat([points, points[-1:] - sigmas[-2] * slopes[-1:]])
    chord = torch.nn.functional.normalize(points[0] - points[-1], dim=1)

    def deviation(x):
        x = x - points[-1]
        return (x - (x * chord).sum(-1, keepdim=True) * chord).norm(dim=-1).mean(-1)

    costs = np.full((len(sigmas), len(sigmas)), np.inf)
    for i in range(len(sigmas) - 1):
        landed = points[i] + (sigmas[i + 1 :, None, None] - sigmas[i]) * slopes[i]
        costs[i, i + 1 :] = (deviation(landed) - deviation(points[i + 1 :])).numpy()
    return costs


def cheapest_path(teacher, costs, steps, factor):
    """Each later step counts `factor` times as much as the one before."""
    onward, choices = costs[:, -1], []
    for _ in range(steps - 1):
        totals = costs + factor * onward
        onward = totals.min(1)
        choices.append(totals.argmin(1))
    path = [0]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    model = teacher.config["model"]
    return schedreg.build(type="explicit_sigmas", values=teacher.values[path], model=model)
