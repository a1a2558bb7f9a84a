"""Two everyday schedules as plain functions."""

from schedreg._api.registry import build


def karras_sigmas(N: int, sigma_min: float, sigma_max: float, rho: float = 7.0) -> list[float]:
    """N Karras sigmas and a final 0, at exactly 4 places.

    >>> karras_sigmas(5, 0.002, 80)
    [80.0, 17.5278, 2.5152, 0.1698, 0.002, 0.0]
    """
    return build(
        type="karras", steps=N, sigma_min=sigma_min, sigma_max=sigma_max, rho=rho, decimals=4
    ).tolist()


def sigmoid_beta_schedule(T: int, beta_start: float, beta_end: float) -> list[float]:
    """T betas along a sigmoid from `beta_start` to `beta_end`, at exactly 6 places.

    >>> sigmoid_beta_schedule(3, 0.0001, 0.02)
    [0.0001, 0.01005, 0.02]
    """
    return build(
        type="sigmoid", steps=T, beta_start=beta_start, beta_end=beta_end, decimals=6
    ).tolist()
