"""The models that fits are measured on, and their samples with diffusers' own solvers."""

import json
from itertools import pairwise, product
from typing import ClassVar

import diffusers
import numpy as np
import torch
from diffusers import DEISMultistepScheduler as DEIS
from diffusers import DPMSolverMultistepScheduler as DPMSolver
from diffusers import UniPCMultistepScheduler as UniPC

import schedreg
from benchmarks import flow_network
from benchmarks.flow_network import DEVICE

SOLVERS = {
    "Euler": (DPMSolver, 1),
    "DPM-Solver++ 2": (DPMSolver, 2),
    "DPM-Solver++ 3": (DPMSolver, 3),
    "DEIS 2": (DEIS, 2),
    "DEIS 3": (DEIS, 3),
    "UniPC 2": (UniPC, 2),
    "UniPC 3": (UniPC, 3),
}
HAS_GPU = DEVICE == "cuda"


def distance(a, b):
    return float(np.sqrt(((a - b).reshape(len(a), -1) ** 2).mean(1)).mean())


class Model:
    """Pixels run from -1 to 1. What does not depend on schedreg is kept in `folder`."""

    def __init__(self, name, folder, test_seed):
        self.test_seed = test_seed
        self._stem = folder / f"{name}-{test_seed}-{DEVICE}"

    def noise(self, seed, samples):
        generator = torch.Generator().manual_seed(seed)
        return torch.randn(samples, *self.shape, generator=generator).to(DEVICE)

    def test_noise(self):
        return self.noise(self.test_seed, self.test_samples)

    def sampler(self, seed, samples):
        def run(schedule):
            x, step = self.first_x(self.noise(seed, samples), schedule[0]), schedule.stepper()
            for i, level in enumerate(schedule[:-1]):
                x = step(i, x, self.slope(x, level))
            return self.images(x)

        return run

    def images(self, x):
        return x.clamp(-1, 1).cpu().numpy()

    def goal(self):
        """Many steps of the midpoint rule, which shares nothing with the fit's own reference."""
        path = self._stem.with_suffix(".npy")
        if not path.exists():
            levels = self.start(self.goal_steps).tolist()
            x = self.first_x(self.test_noise(), levels[0])
            for level, following in pairwise(levels):
                half = (following - level) / 2
                slope = self.slope(x, level)
                x = x + 2 * half * (
                    self.slope(x + half * slope, level + half) if following else slope
                )
            np.save(path, self.images(x).astype(np.float16))
        return np.load(path).astype(np.float32)

    def rivals(self, steps):
        return list(product(SOLVERS, self.spacings))

    def stock_errors(self, steps, rivals):
        """By solver and spacing. Those that give no finite samples are left out."""
        path = self._stem.with_name(f"{self._stem.name}-{steps}.json")
        known = json.loads(path.read_text()) if path.exists() else {}
        errors = {}
        for solver, spacing in rivals:
            if (label := f"{solver}, {spacing}") not in known:
                known[label] = distance(self.stock(solver, spacing, steps), self.goal())
                path.write_text(json.dumps(known))
            if np.isfinite(known[label]):
                errors[solver, spacing] = known[label]
        return errors


class Cifar(Model):
    """google/ddpm-cifar10-32, with the network in bfloat16 on a GPU."""

    shape = 3, 32, 32
    test_samples, goal_steps = (128, 150) if HAS_GPU else (24, 40)
    spacings: ClassVar = {
        "linspace": {"timestep_spacing": "linspace"},
        "leading": {"timestep_spacing": "leading"},
        "trailing": {"timestep_spacing": "trailing"},
        "Karras": {"use_karras_sigmas": True},
        "exponential": {"use_exponential_sigmas": True},
    }
    source = "google/ddpm-cifar10-32"

    def __init__(self, folder, test_seed):
        super().__init__("cifar", folder, test_seed)
        network = diffusers.UNet2DModel.from_pretrained(self.source).requires_grad_(False)
        self.network = network.to(DEVICE, memory_format=torch.channels_last)
        self.betas = schedreg.build("ddpm:ddpm")

    def rivals(self, steps):
        """Without a GPU, only the likely winners."""
        few = [("UniPC 2", "linspace"), ("UniPC 3", "linspace"), ("UniPC 2", "leading")]
        many = [("UniPC 2", "linspace"), ("DEIS 3", "Karras"), ("UniPC 2", "Karras")]
        return super().rivals(steps) if HAS_GPU else few if steps < 10 else many

    def start(self, steps):
        return schedreg.build(type="karras", steps=steps, model=self.betas)

    def first_x(self, noise, sigma):
        return noise * np.hypot(sigma, 1)

    def predict(self, x, timestep):
        with torch.autocast(DEVICE, torch.bfloat16, enabled=HAS_GPU):
            return self.network(x, torch.tensor([float(timestep)], device=DEVICE)).sample.float()

    def slope(self, x, sigma):
        sigma = np.clip(sigma, self.betas.sigmas[0], self.betas.sigmas[-1])
        return self.predict(x / np.hypot(sigma, 1), self.betas.timestep_at(sigma))

    def stock(self, solver, spacing, steps):
        cls, order = SOLVERS[solver]
        scheduler = cls(solver_order=order, **self.spacings[spacing])  # its default betas are these
        scheduler.set_timesteps(steps)
        x = self.test_noise()
        for timestep in scheduler.timesteps:
            x = scheduler.step(self.predict(x, timestep), timestep, x).prev_sample
        return self.images(x)


class Flow(Model):
    """The Fashion-MNIST network. Sample i has the label i % 10."""

    shape = flow_network.SHAPE
    test_samples, goal_steps = (256, 150) if HAS_GPU else (100, 100)
    spacings: ClassVar = {f"shift {shift}": shift for shift in (0.5, 1, 2, 3)}

    def __init__(self, folder, test_seed, data, guidance, training_seed):
        super().__init__(f"flow-{training_seed}-guidance-{guidance}", folder, test_seed)
        path = folder / f"flow-{training_seed}.pt"
        if not path.exists():
            torch.save(flow_network.train(data, training_seed).state_dict(), path)
        self.network = flow_network.Network().requires_grad_(False)
        self.network.to(DEVICE, memory_format=torch.channels_last)
        self.network.load_state_dict(torch.load(path, map_location=DEVICE))
        self.guidance = guidance

    def start(self, steps):
        return schedreg.build(type="flow_linear", steps=steps)

    def first_x(self, noise, level):
        return noise

    def slope(self, x, level):
        levels = torch.full([len(x)], float(level), device=DEVICE)
        labels = torch.arange(len(x), device=DEVICE) % flow_network.CLASSES
        slope = self.network(x, levels, labels)
        if self.guidance == 1:
            return slope
        unlabelled = self.network(x, levels, torch.full_like(labels, flow_network.NO_LABEL))
        return unlabelled + self.guidance * (slope - unlabelled)

    def stock(self, solver, spacing, steps):
        shift = self.spacings[spacing]
        if solver == "Euler":
            scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=shift)
            scheduler.set_timesteps(sigmas=np.linspace(1, 1 / steps, steps))
        else:
            cls, order = SOLVERS[solver]
            flow = {"prediction_type": "flow_prediction", "use_flow_sigmas": True}
            scheduler = cls(solver_order=order, flow_shift=shift, **flow)
            scheduler.set_timesteps(steps)
        x = self.test_noise()
        for timestep, level in zip(scheduler.timesteps, scheduler.sigmas, strict=False):
            x = scheduler.step(self.slope(x, level), timestep, x).prev_sample
        return self.images(x)
