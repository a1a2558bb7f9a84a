"""Samplers for a mixture of Gaussians, whose ideal denoiser is a formula."""

from itertools import pairwise

import numpy as np

import schedreg

MODEL = {"type": "linear", "steps": 1000}
TABLE = schedreg.build(MODEL)


class Counted:
    """A run that keeps its schedules, and is interrupted in the call `stop`."""

    def __init__(self, run, stop=None):
        self.run, self.stop, self.schedules = run, stop, []

    def __call__(self, schedule):
        self.schedules.append(schedule)
        if len(self.schedules) == self.stop:
            raise KeyboardInterrupt
        return self.run(schedule)


def error(run, schedule, fine, rows=slice(None)):
    gaps = (run(schedule) - run(fine))[rows]
    return np.sqrt((gaps**2).mean(1)).mean()


class Mixture:
    def __init__(self, seed=0, size=16, modes=12, dimensions=24):
        rng = np.random.default_rng(1000 + modes)
        self.means = 0.4 * rng.normal(size=(modes, dimensions))
        self.variances = np.geomspace(0.003, 0.3, dimensions)
        self.noise = np.random.default_rng(seed).normal(size=(size, dimensions))

    def denoise(self, x, sigma):
        total = self.variances + sigma**2
        scores = -((x[:, None] - self.means) ** 2 / total).sum(2) / 2
        shares = np.exp(scores - scores.max(1, keepdims=True))
        mean = shares @ self.means / shares.sum(1, keepdims=True)
        return mean + self.variances / total * (x - mean)

    def euler(self, schedule, *, order=1, is_told=False, rng=None, eta=1):
        """With `is_told` the network knows only the timestep, as a real one does."""
        sigmas = schedule.values
        told = TABLE.sigma_at(schedule.timesteps) if is_told else sigmas
        x, last = self.noise * np.hypot(sigmas[0], 1), None
        for i, (sigma, following) in enumerate(pairwise(sigmas)):
            seen = x * np.hypot(told[i], 1) / np.hypot(sigma, 1)
            clean = aim = x - sigma * (seen - self.denoise(seen, told[i])) / told[i]
            if order == 2 and i and following:
                aim = (
                    clean
                    + (clean - last) * np.log(sigma / following) / np.log(sigmas[i - 1] / sigma) / 2
                )
            up = eta * following * np.sqrt(1 - (following / sigma) ** 2) if rng else 0
            down = np.sqrt(following**2 - up**2)
            x, last = aim + down / sigma * (x - aim), clean
            if rng:
                x = x + up * rng.normal(size=x.shape)
        return x

    def told(self, schedule, order=1):
        return self.euler(schedule, order=order, is_told=True)

    def ancestral(self, schedule, eta=1):
        return self.euler(schedule, rng=np.random.default_rng(5), eta=eta)

    def stepped(self, schedule, chunk=None):
        """A loop with the stepper, for sigmas or flow levels."""
        is_flow, chunks = schedule.kind == "flow", []
        for first in range(0, len(self.noise), chunk or len(self.noise)):
            x = self.noise[first:][:chunk] * (1 if is_flow else schedule[0])
            step = schedule.stepper()
            for i, level in enumerate(schedule[:-1]):
                x = step(i, x, self.slope(x, level, is_flow))
            chunks.append(x)
        return np.concatenate(chunks)

    def slope(self, x, level, is_flow=False):
        signal = max(1 - level, 1e-9) if is_flow else 1
        return (x - self.denoise(x / signal, level / signal)) / level

    def flow(self, schedule):
        x = self.noise
        for level, following in pairwise(schedule.values):
            signal = max(1 - level, 1e-9)
            clean = self.denoise(x / signal, level / signal)
            x = x + (following - level) * (x - clean) / level
        return x
