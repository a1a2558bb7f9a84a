"""Sampling Gaussian data, whose ideal denoiser and exact samples are known."""

import numpy as np
import torch

MEAN, DEVIATION = 0.2, 0.15  # well inside the range that some classes clip to


def denoised(x, signal, noise):
    """E[data | x = signal data + noise eps]."""
    gain = signal * DEVIATION**2 / ((signal * DEVIATION) ** 2 + noise**2)
    return MEAN + gain * (x - signal * MEAN)


def ideal_output(scheduler, x, timestep):
    """What a perfect network returns. Like a real one, it knows its level only by the timestep."""
    config, x, t = scheduler.config, x.double(), float(timestep)
    name, prediction = type(scheduler).__name__, config.get("prediction_type")
    if name.startswith("EDM"):
        sigma, data = np.exp(4 * t), config.sigma_data
        total = sigma**2 + data**2
        raw = x * total**0.5
        output = (denoised(raw, 1, sigma) - raw * data**2 / total) * total**0.5 / (sigma * data)
        return output if prediction == "epsilon" else -output
    if name.startswith("FlowMatch") or prediction == "flow_prediction":
        # Solvers cut their timesteps to whole numbers, so the level is half a step higher.
        level = (t + 0.5 * (not timestep.is_floating_point())) / config.num_train_timesteps
        if config.get("invert_sigmas"):
            return (denoised(x, level, 1 - level) - x) / (1 - level)
        return (x - denoised(x, 1 - level, level)) / level
    alpha_bar = scheduler.alphas_cumprod.double().numpy().clip(1e-30)
    log_sigmas = np.log((1 - alpha_bar) / alpha_bar) / 2
    is_continuous = config.get("timestep_type") == "continuous"
    sigma = np.exp(4 * t if is_continuous else np.interp(t, range(len(alpha_bar)), log_sigmas))
    signal = (1 + sigma**2) ** -0.5
    data = denoised(x, signal, signal * sigma)
    noise = (x - signal * data) / (signal * sigma)
    return {"epsilon": noise, "sample": data, "v_prediction": signal * (noise - sigma * data)}[
        prediction
    ]


def draw(scheduler, steps):
    """Samples, by the loop of Stable Diffusion's pipeline."""
    scheduler.set_timesteps(steps)
    torch.manual_seed(0)
    x = torch.randn(1, 3, 25, 25) * getattr(scheduler, "init_noise_sigma", 1)
    for t in scheduler.timesteps:
        output = ideal_output(scheduler, scheduler.scale_model_input(x, t), t)
        x = scheduler.step(output.float(), t, x).prev_sample
    return x


def miss(samples):
    """How far the samples' mean and deviation are off, in deviations of the data."""
    return max(abs(samples.mean().item() - MEAN), abs(samples.std().item() - DEVIATION)) / DEVIATION
