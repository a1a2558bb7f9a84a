"""Batches as tensors, in place of trainers' own code, and in whole runs."""

import sys
from itertools import pairwise

import numpy as np
import pytest

import schedreg
from schedreg import ConfigError, build
from tests.manual import run_page
from tests.support import ROOT, SD

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "uint8"])
def test_members_are_float32_unless_like_is_float64(dtype):
    x = torch.zeros(5, 3, 2, dtype=getattr(torch, dtype))
    batch = build("train-lucidrains").draw(5, like=x).shaped_like(x)
    expected = torch.float64 if dtype == "float64" else torch.float32
    for member in (batch.values, batch.weights, batch.sigmas, batch.log_snr, batch.alphas_cumprod):
        assert (member.dtype, member.shape) == (expected, (5, 1, 1))
    assert batch.timesteps.dtype == torch.int64


def test_members_go_to_the_device_and_the_draw_stays_on_the_host():
    with torch.device("meta"):
        assert build("train-k-diffusion").draw(3, like=torch.zeros(3)).weights.is_meta


def test_a_member_goes_to_the_device_once_and_each_read_is_its_own():
    class Copies(torch.overrides.TorchFunctionMode):
        count = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            self.count += function is torch.Tensor.to
            return function(*args, **kwargs or {})

    x = torch.zeros(3, 2, device="meta")
    batch = build("train-edm").draw(3, like=x)
    with Copies() as copies:
        batch.sigmas.mul_(2)
        reads = [batch.sigmas, batch.shaped_like(x).sigmas]
    assert (copies.count, reads[1].shape, reads[0]._version) == (1, (3, 1), 0)


def test_a_tensor_indexes_as_an_array_would():
    batch = build(type="train_uniform").at([0.25], like=torch.zeros(1))
    assert batch[torch.tensor([0])].values.tolist() == [0.25]
    assert batch[batch.values > 0].values.tolist() == [0.25]
    assert batch[0].values.equal(torch.tensor(0.25))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda noise, x: noise.draw(x),
        lambda noise, x: noise.draw(4, x),
        lambda noise, x: noise.draw(4).shaped_like(x),
    ],
)
def test_a_tensor_in_the_wrong_place_is_pointed_to_like(attempt):
    with pytest.raises(ConfigError, match=r"draw\(len\(x\), like=x\)"):
        attempt(build("train-edm"), torch.zeros(4, 3))


def test_a_generator_on_mps_is_refused():
    class OnMps(torch.Generator):
        device = torch.device("mps")

    with pytest.raises(ConfigError, match="pass a CPU generator"):
        build("train-edm").draw(2, OnMps())


def test_weights_at_refuses_to_overflow_float32():
    with pytest.raises(ConfigError, match="float32 cannot hold"):
        build("train-edm").weights_at(torch.tensor([1e-30]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(), (1,), (5, 40)])
def test_look_ups_give_tensors_with_numpys_numbers(dtype, shape):
    betas = build(SD)
    t = 1200 * torch.rand(shape, dtype=dtype, generator=torch.manual_seed(0)) - 100
    sigmas = betas.sigma_at(t, clamp=True)
    assert (sigmas.dtype, sigmas.shape) == (dtype, shape)
    np.testing.assert_allclose(sigmas, betas.sigma_at(t.numpy().clip(0, 999)), 1e-7)
    np.testing.assert_allclose(betas.timestep_at(sigmas), t.clamp(0, 999), atol=1e-4)


def test_look_ups_keep_the_device_and_the_gradient():
    betas, t = build(SD), torch.tensor([10.5], requires_grad=True)
    assert betas.timestep_at(torch.ones(2, device="meta"), clamp=True).is_meta
    (sigma := betas.sigma_at(t)).backward()
    assert t.grad == pytest.approx(sigma.item() * np.log(betas.sigmas[11] / betas.sigmas[10]), 1e-5)
    assert betas.timestep_at(torch.tensor([0, torch.inf]), clamp=True).tolist() == [0, 999]
    for bad, clamp in ((1000, False), (torch.nan, True)):
        with pytest.raises(ConfigError, match="outside the table"):
            betas.sigma_at(torch.tensor([bad]), clamp=clamp)


def test_coefficients_like_a_tensor_are_new_tensors():
    betas, x = build(SD), torch.zeros(1, dtype=torch.float64)
    for name, table in betas.coefficients(like=x).items():
        np.testing.assert_array_equal(table, betas.coefficients()[name])
        table.zero_()
    assert betas[0] == 0.00085
    table = betas.coefficients(like=x.to("meta", torch.half))["snr"]
    assert (table.is_meta, table.dtype) == (True, torch.float32)


@pytest.mark.parametrize("draw", ["independent", "stratified"])
def test_torchs_seeding_and_checkpoints_hold(draw):
    noise, x = build("train-edm", draw=draw), torch.zeros(8)
    torch.manual_seed(1)
    first, state = noise.draw(8, like=x).values, torch.get_rng_state()
    second = noise.draw(8, like=x).values
    torch.set_rng_state(state)
    assert noise.draw(8, like=x).values.equal(second)
    assert not first.equal(second)
    np.testing.assert_allclose(noise.draw(8, torch.Generator().manual_seed(1)).values, first, 1e-6)


def test_tensors_are_taken_as_input():
    weights = build("train-edm").weights_at(torch.tensor([[1.0], [0.5]], dtype=torch.bfloat16))
    assert weights.equal(torch.tensor([[5.0], [8.0]]))
    assert build(SD).sigma_at(torch.tensor([999])) == pytest.approx(14.614641)
    assert schedreg.diff(SD, torch.tensor(build(SD).alphas_cumprod), view="alphas_cumprod").same


@pytest.mark.parametrize(("target", "extra"), [("epsilon", 0), ("v", 1)])
def test_in_place_of_the_sd_scripts_snr_gamma(target, extra):
    diffusers = pytest.importorskip("diffusers")
    from diffusers.training_utils import compute_snr

    scheduler = diffusers.DDPMScheduler(
        beta_schedule="scaled_linear", beta_start=0.00085, beta_end=0.012
    )
    x, eps = torch.randn(2, 256, 4, generator=torch.manual_seed(0))
    noise = build("train-diffusers-sd", target=target, weighting={"type": "min_snr", "gamma": 5})
    batch = noise.draw(len(x), like=x)
    bar = batch.shaped_like(x).alphas_cumprod
    noisy = bar.sqrt() * x + (1 - bar).sqrt() * eps

    snr = compute_snr(scheduler, batch.timesteps)
    np.testing.assert_allclose(batch.weights, snr.clamp(max=5) / (snr + extra), 1e-4)
    np.testing.assert_allclose(noisy, scheduler.add_noise(x, eps, batch.timesteps), atol=1e-5)


@pytest.mark.parametrize("scheme", ["sigma_sqrt", "cosmap"])
def test_in_place_of_the_sd3_scripts_draw_and_weights(scheme):
    diffusers = pytest.importorskip("diffusers")
    from diffusers import training_utils

    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=3)
    z = torch.normal(0.0, 1.0, (200,), generator=torch.manual_seed(0))
    u = training_utils.compute_density_for_timestep_sampling(
        "logit_normal", 200, 0.0, 1.0, generator=torch.manual_seed(0)
    )
    levels = scheduler.sigmas[(u * 1000).long()]
    weighting = {"type": "cosmap"} if scheme == "cosmap" else {"type": "mse", "power": -2}
    batch = build("train-diffusers-sd3", target="flow", weighting=weighting).at(
        torch.special.ndtr(-z)
    )
    np.testing.assert_allclose(batch.values, levels, 1e-6)
    np.testing.assert_allclose(
        batch.weights, training_utils.compute_loss_weighting_for_sd3(scheme, levels), 1e-5
    )


RUNS = {
    "betas": """
schedules:
  train: {type: cosine, steps: 200}
  noise: {type: train_uniform, table: train, target: v, weighting: {type: min_snr}}
  sample: {type: karras, steps: 40, model: train, sigma_max: 30}
""",
    "edm": """
schedules:
  noise: {use: train-edm, target: v}
  sample: {type: karras, steps: 40, sigma_max: 10}
""",
    "flow": """
schedules:
  noise: {type: train_logit_normal, std: 2, draw: stratified, target: v, weighting: {type: cosmap}}
  sample: {type: flow_linear, steps: 40, start: 0.97}
""",
}


@pytest.mark.parametrize("name", RUNS)
def test_a_network_trained_and_sampled_from_one_config_recovers_the_data(name):
    torch.manual_seed(0)
    run, centres = schedreg.loads(RUNS[name]), torch.tensor([[1.0, 1.0], [-1.0, 0.5], [0.0, -1.0]])
    layers = [torch.nn.Linear(3, 64), torch.nn.SiLU(), torch.nn.Linear(64, 64), torch.nn.SiLU()]
    network = torch.nn.Sequential(*layers, torch.nn.Linear(64, 2))
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    for step in range(1200):
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - step / 1200)
        x, eps = centres[torch.randint(3, (256,))] + 0.1 * torch.randn(256, 2), torch.randn(256, 2)
        batch = run["noise"].draw(len(x), like=x).shaped_like(x)
        a, b = batch.alphas_cumprod.sqrt(), (1 - batch.alphas_cumprod).sqrt()
        error = network(torch.cat([a * x + b * eps, b], 1)) - (a * eps - b * x)
        optimizer.zero_grad()
        (batch.weights * error.square()).mean().backward()
        optimizer.step()

    x, angles = torch.randn(3000, 2), np.arctan(run["sample"].sigmas).tolist()
    with torch.no_grad():
        for now, following in pairwise(angles):
            v = network(torch.cat([x, torch.full((3000, 1), np.sin(now))], 1))
            x = np.cos(now - following) * x - np.sin(now - following) * v
    distances, nearest = torch.cdist(x, centres).min(1)
    assert (distances < 0.35).float().mean() > 0.88  # pure noise gives 0.1
    assert distances.median() == pytest.approx(0.1 * np.sqrt(2 * np.log(2)), rel=0.3)
    assert (nearest.bincount() / 3000).tolist() == pytest.approx([1 / 3] * 3, abs=0.07)


def test_the_manuals_loops_run_as_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    assert run_page(ROOT / "docs" / "training.md") > 0
