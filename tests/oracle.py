"""Every type and transform again, one scalar at a time, with exact fractions for the grids.

It shares no code with schedreg and is not written for speed or numerical care.
"""

import math
from fractions import Fraction
from itertools import accumulate, pairwise
from math import atan, cos, exp, expm1, log, pi, sqrt, tan
from statistics import NormalDist

from scipy.stats import beta as beta_distribution

ROUND = {"none": lambda x: x, "nearest": round, "floor": math.floor, "ceil": math.ceil}


def S(x):
    return 1 / (1 + exp(-x))


def W(k, s):
    return k * s / (1 + (k - 1) * s)


def unit(n):
    return [i / max(n - 1, 1) for i in range(n)]


def pinned(values, first, last):
    return [first, *values[1:-1], last][: len(values)]


def alpha_bars(betas):
    return list(accumulate((1 - beta for beta in betas), lambda a, b: a * b))


def to_betas(bars):
    return [1 - now / before for before, now in pairwise([1, *bars])]


def table(model):
    return [sqrt((1 - bar) / bar) for bar in alpha_bars(levels(model))]


def read(values, t, linear=False):
    low, high, part = values[math.floor(t)], values[math.ceil(t)], float(t % 1)
    return low + part * (high - low) if linear else exp((1 - part) * log(low) + part * log(high))


def bounds(sigma_min=None, sigma_max=None, model=None):
    sigmas = table(model) if model else [0.002, 80]
    return sigma_min or sigmas[0], sigma_max or sigmas[-1]


def discretise(f, steps, max_beta=0.999):
    return [min(1 - f((t + 1) / steps) / f(t / steps), max_beta) for t in range(steps)]


def linear(steps, beta_start=1e-4, beta_end=0.02, reference_steps=None):
    c = (reference_steps or steps) / steps
    return [c * (beta_start + v * (beta_end - beta_start)) for v in unit(steps)]


def scaled_linear(steps, beta_start=0.00085, beta_end=0.012, power=2):
    a, b = beta_start ** (1 / power), beta_end ** (1 / power)
    return [(a + v * (b - a)) ** power for v in unit(steps)]


def sigmoid(steps, beta_start=1e-4, beta_end=0.02, normalize=True, limit=6):
    s = [S(-limit + 2 * limit * t / (steps - 1)) for t in range(steps)]
    if not normalize:
        return [beta_start + x * (beta_end - beta_start) for x in s]
    betas = [beta_start + (x - s[0]) / (s[-1] - s[0]) * (beta_end - beta_start) for x in s]
    return pinned(betas, beta_start, beta_end)


def cosine(offset=0.008, **rest):
    return discretise(lambda x: cos(pi / 2 * (x + offset) / (1 + offset)) ** 2, **rest)


def alpha_bar_sigmoid(start=-3, end=3, tau=1, **rest):
    return discretise(lambda x: S(end / tau) - S((start + x * (end - start)) / tau), **rest)


def alpha_bar_sqrt(offset=1e-4, **rest):
    return discretise(lambda x: 1 - sqrt(x + offset), **rest)


def alpha_bar_laplace(mu=0, scale=0.5, power=1, **rest):
    def f(x):
        sign = math.copysign(1, 0.5 - x)
        return S(mu - scale * sign * log(1 - 2 * abs(0.5 - x) + 1e-6)) ** power

    return discretise(f, **rest)


def alpha_bar_linear(steps, max_beta=0.999):
    return [min(1 / (steps - t), max_beta) for t in range(steps)]


def explicit_betas(values):
    return [float(value) for value in values if value]


explicit_sigmas = explicit_flow = explicit_betas


def karras(steps, rho=7, **rest):
    low, high = bounds(**rest)
    a, b = high ** (1 / rho), low ** (1 / rho)
    return pinned([(a + u * (b - a)) ** rho for u in unit(steps)], high, low)


def exponential(steps, rho=1, **rest):
    low, high = bounds(**rest)
    return [low * (high / low) ** ((1 - u) ** rho) for u in unit(steps)]


def variance_preserving(steps, beta_d=19.9, beta_min=0.1, t_min=0.001, offset=0, **rest):
    if rest:
        low, high = bounds(**rest)
        beta_d = 2 * (log(1 + high**2) - log(1 + low**2) / t_min) / (1 - t_min)
        beta_min = log(1 + high**2) - beta_d / 2
    times = [1 + u * (t_min - 1) for u in unit(steps)]
    return [sqrt(expm1(offset + beta_min * t + beta_d * t * t / 2)) for t in times]


def kl_optimal(steps, **rest):
    low, high = bounds(**rest)
    return [tan((1 - u) * atan(high) + u * atan(low)) for u in unit(steps)]


def beta_quantile(steps, alpha=0.6, beta=0.6, over="sigma", **rest):
    if over == "timestep":
        sigmas = table(rest["model"])
        grid = flow_beta_quantile(steps, alpha, beta)
        return [sigmas[round((len(sigmas) - 1) * g)] for g in grid]
    low, high = bounds(**rest)
    quantiles = beta_distribution.ppf([1 - u for u in unit(steps)], alpha, beta).tolist()
    return [low + q * (high - low) for q in quantiles]


def laplace(steps, mu=0, scale=0.5, **rest):
    low, high = bounds(**rest)
    logs = [
        mu - scale * ((u < 0.5) - (u > 0.5)) * log(1 - 2 * abs(0.5 - u) + 1e-5) for u in unit(steps)
    ]
    return [min(max(exp(x), low), high) for x in logs]


def align_your_steps(steps, endpoint=False):
    sd15 = [14.615, 6.475, 3.861, 2.697, 1.886, 1.396, 0.963, 0.652, 0.399, 0.152, 0.029]
    return resample(sd15, "sigma", steps, endpoint)


def grid(steps, size, spacing="linspace", endpoint=True, rounding="none", grid_steps=None):
    n, R, K = steps + (not endpoint), ROUND[rounding], grid_steps or size
    formula = {
        "linspace": lambda j: R(Fraction((size - 1) * j, n - 1)) if n > 1 else size - 1,
        "leading": lambda j: j * (size // n),
        "trailing": lambda j: size // K * R(Fraction(K * (j + 1), n)) - 1,
        "quadratic": lambda j: R(Fraction(4 * size * j * j, 5 * (n - 1) ** 2)) if n > 1 else 0,
    }[spacing]
    return [formula(n - 1 - i) for i in range(steps)]


def timestep_spacing(
    steps, model, sigma_min=0, sigma_max=math.inf, offset=0, interpolation="log", **rest
):
    kept = [sigma for sigma in table(model) if sigma_min <= sigma <= sigma_max]
    return [
        read(kept, t + offset, interpolation == "linear") for t in grid(steps, len(kept), **rest)
    ]


def flow_linear(steps, shift=1, start=1, end=0, endpoint=False, train_steps=None):
    points = [
        start + w * (end - start) for w in (unit(steps) if endpoint else unit(steps + 1)[:-1])
    ]
    if train_steps:
        points = [math.ceil(train_steps * g - 1e-9) / train_steps for g in points]
    return [W(shift, g) for g in points]


def flow_linear_quadratic(steps, threshold=0.025, linear_steps=None):
    N, L, h = steps, linear_steps or steps // 2, threshold
    if N == 1:
        return [1.0]
    return [1 - h * i / L - (1 - h * N / L) * (max(i - L, 0) / (N - L)) ** 2 for i in range(N)]


def flow_beta_quantile(steps, alpha=0.6, beta=0.6, shift=1, train_steps=None):
    points = beta_distribution.ppf([1 - i / steps for i in range(steps)], alpha, beta).tolist()
    if alpha == beta and steps % 2 == 0:
        points[steps // 2] = 0.5  # by symmetry
    if train_steps:
        points = [(round((train_steps - 1) * g) + 1) / train_steps for g in points]
    return [W(shift, g) for g in points]


def flow_logit_normal(steps, mu=0, std=1, logit_min=-7.5, logit_max=9):
    logits = [math.inf] + [NormalDist(mu, std).inv_cdf(1 - i / steps) for i in range(1, steps)]
    return [S(min(max(x, logit_min), logit_max)) for x in logits]


def flow_logit_linear(steps, logit_max=6.2, logit_min=-2):
    return [1.0] + [S(logit_max + i / steps * (logit_min - logit_max)) for i in range(1, steps)]


def zero_terminal_snr(values, kind, final_alpha_bar=0):
    r = [sqrt(bar) for bar in alpha_bars(values)]
    return to_betas(
        [(r[0] * (x - r[-1]) / (r[0] - r[-1])) ** 2 for x in r[:-1]] + [final_alpha_bar]
    )


def respace(values, kind, steps=None, sections=None, spacing="even"):
    bars, counts, kept = alpha_bars(values), sections or [steps], []
    if spacing == "ddim":
        return to_betas(bars[:: math.ceil(len(bars) / steps)])
    for number, c in enumerate(counts):
        z = len(values) // len(counts) + (number < len(values) % len(counts))
        block, bars = bars[:z], bars[z:]
        kept += [block[round(Fraction(j * (z - 1), max(c - 1, 1)))] for j in range(c)]
    return to_betas(kept)


def shift(values, kind, factor=None, mu=None, snr_divisor=None):
    k = factor or (sqrt(snr_divisor) if snr_divisor else exp(mu))
    if kind == "beta":
        return to_betas([bar / (bar + k * k * (1 - bar)) for bar in alpha_bars(values)])
    return [k * x if kind == "sigma" else W(k, x) for x in values]


def resolution_shift(values, kind, seq_len, rule="linear", base_shift=0.5, max_seq_len=4096):
    mu = base_shift + (1.15 - base_shift) * (seq_len - 256) / (max_seq_len - 256)
    if rule == "flux2":
        p, q = 0.00016927 * seq_len + 0.45666666, 8.73809524e-05 * seq_len + 1.89833333
        mu = p if seq_len > 4300 else p + (len(values) - 200) * (p - q) / 190
    return shift(values, kind, mu=mu)


def shift_terminal(values, kind, terminal=0.1):
    return [1 - (1 - s) * (1 - terminal) / (1 - values[-1]) for s in values]


def denoise(values, kind, strength=None, keep=None, rounding="floor"):
    return values[-(keep or ROUND[rounding](len(values) * Fraction(str(strength)))) :]


def resample(values, kind, steps, endpoint=True):
    intervals = max(steps - 1, 1) if endpoint else steps
    return [read(values, Fraction(i * (len(values) - 1), intervals)) for i in range(steps)]


def drop_penultimate(values, kind):
    return values[:-1]


def to_flow(values, kind, mapping="snr"):
    return [x / (1 + x) if mapping == "snr" else x for x in values]


def kind_of(name):
    if "flow" in name:
        return "flow"
    betas = ("linear", "scaled_linear", "sigmoid", "cosine", "explicit_betas")
    return "beta" if name in betas or name.startswith("alpha_bar") else "sigma"


def levels(config):
    parameters = {k: v for k, v in config.items() if k not in ("type", "transforms", "decimals")}
    values, kind = globals()[config["type"]](**parameters), kind_of(config["type"])
    for transform in config.get("transforms", ()):
        parameters = {k: v for k, v in transform.items() if k != "type"}
        values = globals()[transform["type"]](values, kind, **parameters)
        kind = "flow" if transform["type"] == "to_flow" else kind
    return values


def schedule(config, places=None):
    values = levels(config) + [0.0] * (kind_of(config["type"]) != "beta")
    return values if places is None else [round(float(value), places) for value in values]
