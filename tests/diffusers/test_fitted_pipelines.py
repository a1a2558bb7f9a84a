import pytest

from schedreg import ConfigError, fit, score
from schedreg.diffusers import sampler

torch = pytest.importorskip("torch")
pytest.importorskip("diffusers")
tiny = pytest.importorskip("tests.diffusers.tiny")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

KARRAS = {"type": "karras", "steps": 3, "model": {"use": "sd15:train"}}


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_pipeline_gets_step_weights(is_wrapped):
    run = sampler(tiny.unconditional(tiny.scheduler("DPMSolverMultistep")), batch_size=4)
    result = fit((lambda each: run(each)) if is_wrapped else run, KARRAS, budget=10)
    assert "step_weights" in result.schedule.columns
    assert list(score(run, {"start": KARRAS, "fit": result.schedule})) == ["fit", "start"]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_flow_pipeline_is_fitted_one_sample_at_a_time(dtype):
    options = tiny.flux_options() | {"prompt_embeds": tiny.noise(1, 3, 8)}
    pipe = tiny.flux(pytest.importorskip("diffusers").FlowMatchEulerDiscreteScheduler())
    pipe.to(dtype := getattr(torch, dtype))
    options = {key: v.to(dtype) if torch.is_tensor(v) else v for key, v in options.items()}
    result = fit(sampler(pipe, batch_size=4, **options), "flow_linear", steps=3, budget=10)
    assert result.error < result.start_error / 2


@pytest.mark.parametrize("measure", [fit, score])
def test_a_scheduler_that_adds_noise_is_refused_before_it_runs(measure):
    pipe = tiny.unconditional(
        tiny.scheduler("DPMSolverMultistep", algorithm_type="sde-dpmsolver++")
    )
    pipe.unet.register_forward_hook(pytest.fail)
    with pytest.raises(ConfigError, match=r"adds noise.*sde"):
        measure(sampler(pipe), KARRAS)
