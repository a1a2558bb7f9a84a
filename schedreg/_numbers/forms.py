"""Handing numbers over in the type, and on the device, of the user's own array."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schedreg.errors import ConfigError

Float = type[np.floating[Any]]

HOST = "cpu"


class Form(NamedTuple):
    """Their float type and, for tensors, their device."""

    dtype: Float
    device: Any = None
    is_jax: bool = False

    def give(self, array: NDArray[Any]) -> Any:
        """`array` is given away, so it must be new and of the right type."""
        if self.device is None:
            return array
        tensor = sys.modules["torch"].from_numpy(array)
        if self.device == HOST:
            return tensor
        if self.device.type == "cuda":  # only pinned memory spares the wait
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)


_PLAIN = Form(np.float64)
_HOST_FORMS = Form(np.float32, HOST), Form(np.float64, HOST)


def form_like(like: Any) -> Form:
    """float32 unless `like` is float64, since half precision would merge most levels."""
    if like is None:
        return _PLAIN
    if (torch := sys.modules.get("torch")) and isinstance(like, torch.Tensor):
        form = _HOST_FORMS[like.dtype is torch.float64]
        return form if like.is_cpu else Form(form.dtype, like.device)
    if not hasattr(like, "dtype"):
        raise ConfigError(f"must be a tensor or an array, got a {type(like).__name__}", "like")
    return _PLAIN if like.dtype == np.float64 else Form(np.float32)


def is_tensor(x: object) -> bool:
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].Tensor)


def is_jax(x: object) -> bool:
    return "jax" in sys.modules and isinstance(x, sys.modules["jax"].Array)


def is_traced(x: object) -> bool:
    """Whether it stands for an array inside JAX's `jit`, `vmap` or `grad`."""
    return "jax" in sys.modules and isinstance(x, sys.modules["jax"].core.Tracer)
