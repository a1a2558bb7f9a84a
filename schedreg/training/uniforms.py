"""The uniform numbers behind a draw, from NumPy's, torch's or JAX's generators."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from schedreg._numbers.distribution import LEAST_U
from schedreg._numbers.forms import Form
from schedreg.errors import ConfigError
from schedreg.maths import Array
from schedreg.training.batch import Batch, Computed, Drawn, Shape

MAX_DRAWN = 10**9
LOWEST_U, HIGHEST_U = np.array(LEAST_U), np.array(1 - LEAST_U)  # faster than floats

_LIKE_HINT = "to draw for a batch x, call draw(len(x), like=x)"


def shape_of(n: Any) -> Shape:
    if getattr(n, "ndim", 0):
        raise ConfigError(f"must be a size or a shape, and not an array; {_LIKE_HINT}", "n")
    sizes = n if isinstance(n, tuple | list) else (n,)
    try:
        shape = tuple(-1 if isinstance(size, bool) else size.__index__() for size in sizes)
    except (AttributeError, TypeError):
        shape = (-1,)
    if min(shape, default=0) < 0 or math.prod(size or 1 for size in shape) > MAX_DRAWN:
        wanted = f"a whole number or a shape of them, for at most {MAX_DRAWN:,} levels"
        raise ConfigError(f"must be {wanted}; got {n!r:.60}", "n")
    return shape


def host_uniforms(count: int, rng: Any, form: Form, is_stratified: bool) -> Array:
    if rng is None and form.device is not None:
        u = _torch_uniforms(count, None, is_stratified)
    elif (torch := sys.modules.get("torch")) and isinstance(rng, torch.Generator):
        u = _torch_uniforms(count, rng, is_stratified)
    else:
        source = np.random if rng is None else _numpy_generator(rng)
        u = source.random(count)
        if is_stratified:
            u = (source.permutation(count) + u) / count
    if is_stratified:
        np.minimum(u, HIGHEST_U, out=u)
    np.maximum(u, LOWEST_U, out=u)
    return u


def _numpy_generator(rng: Any) -> Any:
    if hasattr(rng, "permutation"):
        return rng
    if getattr(rng, "ndim", 0):
        raise ConfigError(f"must be a generator, and not an array; {_LIKE_HINT}", "rng")
    if hasattr(rng, "__index__"):
        hint = f"make one generator with np.random.default_rng({rng}), and pass that every time"
        raise ConfigError(f"a seed would give the same batch on every step; {hint}", "rng")
    wanted = "a NumPy or torch generator, or a JAX key"
    raise ConfigError(f"must be {wanted}, got a {type(rng).__name__}", "rng")


def _torch_uniforms(count: int, rng: Any, is_stratified: bool) -> Array:
    torch = sys.modules["torch"]
    if rng is None and not is_stratified:  # the same numbers as below, a third faster
        torch.from_numpy(plain := np.empty(count)).uniform_()
        return plain
    if rng is not None and rng.device.type == "mps":
        hint = "pass a CPU generator, torch.Generator(); `like` still puts the batch on MPS"
        raise ConfigError(f"MPS cannot draw float64; {hint}", "rng")
    device = "cpu" if rng is None else rng.device  # whatever the default device is
    u = torch.rand(count, generator=rng, dtype=torch.float64, device=device)
    if is_stratified:
        u = (torch.randperm(count, generator=rng, device=device) + u) / count
    numbers: Array = u.numpy() if rng is None else u.cpu().numpy()
    return numbers


def jax_bits(count: int, key: Any, is_stratified: bool) -> tuple[Callable[..., Array], list[Any]]:
    """JAX's random bits, and the function that makes uniform numbers of them on the host.

    JAX's own uniform numbers are float32, so one in 8 million would be 0, an extreme level.
    """
    random = sys.modules["jax"].random
    try:
        high_key, low_key, order_key = random.split(key, 3)
    except (TypeError, ValueError):
        hint = f"make one with jax.random.key(seed), and use vmap for several; {_LIKE_HINT}"
        raise ConfigError(f"is not one JAX key; {hint}", "rng") from None
    inputs = [random.bits(each, (count,), np.uint32) for each in (high_key, low_key)]
    if is_stratified:
        inputs.append(random.permutation(order_key, count))

    def uniforms(high: Array, low: Array, stratum: Array | None = None) -> Array:
        u = (high + low / 2**32) / 2**32
        return u if stratum is None else (stratum + u) / count

    return uniforms, inputs


def jax_batch(
    pick: Callable[[Array], Drawn],
    uniforms: Callable[..., Array],
    inputs: list[Any],
    form: Form,
    shape: Shape,
) -> Batch:
    """One call to the host computes every member, so no formula is written twice."""
    jax = sys.modules["jax"]
    if form.device is not None:
        raise ConfigError("is a torch tensor, but the numbers are JAX's; remove it", "like")
    narrowed = jax.dtypes.canonicalize_dtype  # to 32 bits, unless JAX is set to 64
    dtype = narrowed(form.dtype).type
    empty = pick(np.empty(0)).computed(dtype)
    types = {name: narrowed(array.dtype) for name, array in empty.arrays.items()}

    def members(*given: Any) -> dict[str, Array]:
        u = uniforms(*(np.asarray(each, np.float64) for each in given))
        drawn = pick(u.ravel().clip(LOWEST_U, HIGHEST_U))
        return {n: drawn.member(n, dtype).astype(t).reshape(u.shape) for n, t in types.items()}

    results = {name: jax.ShapeDtypeStruct(inputs[0].shape, each) for name, each in types.items()}
    arrays = jax.pure_callback(members, results, *inputs, vmap_method="broadcast_all")
    return Batch(Computed(arrays, empty.refusals), Form(dtype, is_jax=True), shape)
