"""The built-in loss weightings. Each is W(r), on the squared error of the clean sample."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from schedreg import Array, Target, WeightingConfig

ErrorSpace = Literal["sample", "epsilon", "v", "flow", "edm"]

_MEAN_BELL = math.sqrt(math.e * math.pi / 2) * math.erf(math.sqrt(0.5)) - 1


class MSE(WeightingConfig):
    """The plain squared error in some space, times a power of the flow level.

        W = c_space(r) s^power

    EDM's weight is this in the space `edm`.

    >>> edm = {"type": "mse", "space": "edm"}
    >>> schedreg.build(type="train_cosine", target="sample", weighting=edm).weights_at([1, 0.5])
    array([5., 8.])
    """

    type: Literal["mse"] = "mse"
    space: ErrorSpace | None = Field(
        default=None, description="Whose error counts; if null, the target's."
    )
    power: float = Field(default=0.0, description="The power of the flow level.")

    def weight(self, snr: Array, target: Target) -> Array | float:
        scale = target.error_scale(snr, self.space)
        return scale * _flow_level(snr) ** self.power if self.power else scale


class CosMap(WeightingConfig):
    """Weights that make uniform flow levels count like the cosine schedule's.

        W = c_space(r) 2 / (pi (s^2 + (1 - s)^2))

    Esser et al. 2024, "Scaling Rectified Flow Transformers for High-Resolution Image Synthesis".

    >>> noise = schedreg.build(type="train_uniform", target="flow", weighting={"type": "cosmap"})
    >>> noise.weights_at([0.5, 1]).round(4)
    array([1.2732, 0.6366])
    """

    type: Literal["cosmap"] = "cosmap"
    space: ErrorSpace = Field(default="flow", description="Whose error is weighted.")

    def weight(self, snr: Array, target: Target) -> Array:
        s = _flow_level(snr)
        return target.error_scale(snr, self.space) * 2 / (np.pi * (s**2 + (1 - s) ** 2))


class Bell(WeightingConfig):
    """A bell over the flow levels, which is 0 at both ends and has a mean of 1.

        W = c_space(r) b(s) / mean(b),  b(s) = exp(-2 (s - 1/2)^2) - exp(-1/2)

    The mean is over the entries of `table`, or else over uniform flow levels.

    From DiffSynth-Studio's flow scheduler, and ai-toolkit's `linear_timesteps`.

    >>> noise = schedreg.build(type="train_uniform", target="flow", weighting={"type": "bell"})
    >>> noise.weights_at([0.25, 0.5, 1]).round(4)
    array([1.1079, 1.5796, 0.    ])
    """

    type: Literal["bell"] = "bell"
    space: ErrorSpace = Field(default="flow", description="Whose error is weighted.")

    def weight(self, snr: Array, target: Target) -> Array:
        return target.error_scale(snr, self.space) * _bell(snr)

    def table_scale(self, snr: Array) -> float:
        return 1 / (float(_bell(snr).mean()) or 1)


class MinSNR(WeightingConfig):
    """Caps the weight of nearly clean samples.

        W = min(r, gamma)

    Hang et al. 2023, "Efficient Diffusion Training via Min-SNR Weighting Strategy".

    >>> capped = {"type": "min_snr", "gamma": 5}
    >>> schedreg.build(type="train_cosine", target="epsilon", weighting=capped).weights_at([1, 0.1])
    array([1.  , 0.05])
    """

    type: Literal["min_snr"] = "min_snr"
    gamma: float = Field(default=5.0, gt=0, description="The cap; diffusers' snr_gamma.")

    def weight(self, snr: Array, target: Target) -> Array:
        return np.minimum(snr, self.gamma)


class MaxSNR(WeightingConfig):
    """Keeps a least weight on very noisy samples ("truncated SNR").

        W = max(r, gamma)

    Salimans and Ho 2022, "Progressive Distillation for Fast Sampling of Diffusion Models".

    >>> floor = {"type": "max_snr"}
    >>> schedreg.build(type="train_cosine", target="sample", weighting=floor).weights_at([9, 0.5])
    array([1., 4.])
    """

    type: Literal["max_snr"] = "max_snr"
    gamma: float = Field(default=1.0, gt=0, description="The least weight.")

    def weight(self, snr: Array, target: Target) -> Array:
        return np.maximum(snr, self.gamma)


class SigmoidWeighting(WeightingConfig):
    """A smooth Min-SNR: the noise's error, weighted by a sigmoid of the log-SNR.

        W = r S(bias - ln r)

    Kingma and Gao 2023, "Understanding Diffusion Objectives as the ELBO with Simple Data
    Augmentation".

    >>> smooth = {"type": "sigmoid"}
    >>> schedreg.build(type="train_cosine", target="epsilon", weighting=smooth).weights_at([1, 2])
    array([0.5, 0.8])
    """

    type: Literal["sigmoid"] = "sigmoid"
    bias: float = Field(default=0.0, ge=-100, le=100, description="The log-SNR where it halves.")

    def weight(self, snr: Array, target: Target) -> Array:
        return snr / (1 + snr * math.exp(-self.bias))


class P2(WeightingConfig):
    """Turns down the nearly clean levels, whose details are hard to see.

        W = r / (k + r)^gamma

    Choi et al. 2022, "Perception Prioritized Training of Diffusion Models".

    >>> p2 = {"type": "p2"}
    >>> schedreg.build(type="train_cosine", target="epsilon", weighting=p2).weights_at([1, 0.5])
    array([0.5, 0.2])
    """

    type: Literal["p2"] = "p2"
    k: float = Field(default=1.0, ge=0, description="Keeps the weight finite at zero SNR.")
    gamma: float = Field(
        default=1.0, ge=0, description="How strongly clean levels are turned down."
    )

    def weight(self, snr: Array, target: Target) -> Array:
        weights: Array = snr * (self.k + snr) ** -self.gamma
        return weights


def _bell(snr: Array) -> Array:
    spread = 1 / (snr**0.5 + 2 + snr**-0.5)  # s (1 - s), with its digits at both ends
    heights: Array = np.expm1(2 * spread) / _MEAN_BELL
    return heights


def _flow_level(snr: Array) -> Array:
    levels: Array = 1 / (1 + np.sqrt(snr))
    return levels
