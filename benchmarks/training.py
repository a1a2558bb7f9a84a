"""One batch's levels and weights as tensors, beside the code that trainers run on every step."""

import torch
from diffusers import DDPMScheduler, FlowMatchEulerDiscreteScheduler, training_utils

import schedreg
from benchmarks.timing import duration, heading, race, row

BATCH_SIZES = (4, 64, 512, 4096)


def min_snr():
    scheduler = DDPMScheduler(beta_schedule="scaled_linear", beta_start=0.00085, beta_end=0.012)
    noise = schedreg.build("train-diffusers-sd", weighting={"type": "min_snr"})

    def theirs(x):
        timesteps = torch.randint(0, 1000, (len(x),))
        snr = training_utils.compute_snr(scheduler, timesteps)
        return timesteps, torch.stack([snr, 5 * torch.ones_like(timesteps)], 1).min(1)[0] / snr

    def ours(x):
        batch = noise.draw(len(x), like=x)
        return batch.timesteps, batch.weights

    return ours, theirs


def levels_and_weights(source):
    noise = schedreg.build(source)

    def ours(x):
        batch = noise.draw(len(x), like=x)
        return batch.values, batch.weights

    return ours


def sd3():
    scheduler = FlowMatchEulerDiscreteScheduler(shift=3)

    def theirs(x):
        u = training_utils.compute_density_for_timestep_sampling("logit_normal", len(x), 0.0, 1.0)
        timesteps = scheduler.timesteps[(u * 1000).long()]
        # The script finds each timestep's level by searching the table for it.
        found = [(scheduler.timesteps == each).nonzero().item() for each in timesteps]
        levels = scheduler.sigmas[found]
        return levels, training_utils.compute_loss_weighting_for_sd3("logit_normal", levels)

    return levels_and_weights("train-diffusers-sd3"), theirs


def edm():
    def theirs(x):
        sigma = (torch.randn(len(x)) * 1.2 - 1.2).exp()
        return sigma, (sigma**2 + 0.5**2) / (sigma * 0.5) ** 2

    return levels_and_weights("train-edm"), theirs


def mixture():
    """Here the peer is our own plain draw."""
    parts = [{"type": "train_log_normal", "mu": mu} for mu in (-1.2, 1)]
    loss = {"target": "sample", "weighting": {"type": "mse", "space": "edm"}}
    mixed = {"type": "train_mixture", "parts": parts, "shares": [3, 1], **loss}
    return levels_and_weights(mixed), levels_and_weights("train-edm")


def main():
    heading("peer", *(f"batch of {size:,}" for size in BATCH_SIZES))
    peers = {"diffusers' Min-SNR": min_snr, "diffusers' SD3 script": sd3, "EDM's two lines": edm}
    peers["a plain draw, for a mixture of two"] = mixture
    for name, make in peers.items():
        cells, pair = [], make()
        for size in BATCH_SIZES:
            x = torch.zeros(size, 2)
            we, they = race(*(lambda _, each=each, x=x: each(x) for each in pair))
            cells.append(f"{duration(we)}, {they / we:.3g}x")
        row(name, *cells)
