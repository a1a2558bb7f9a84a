import pytest

from schedreg import fit, score
from tests.fitting.mixture import MODEL, Mixture

torch = pytest.importorskip("torch")
KARRAS = {"type": "karras", "steps": 5, "model": MODEL}


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16", "float8_e4m3fn"])
def test_run_may_return_tensors_of_any_float_type(dtype):
    mixture = Mixture()

    def run(schedule):
        samples = torch.tensor(mixture.euler(schedule), requires_grad=True)
        return samples.reshape(16, 2, 12).to(getattr(torch, dtype))

    assert score(run, {"a": KARRAS}) == pytest.approx(score(mixture.euler, {"a": KARRAS}), rel=0.05)
    assert fit(run, KARRAS, budget=20).improved


def test_a_large_tensor_is_sampled_like_an_array():
    mixture = Mixture(size=4)

    def run(schedule):
        return mixture.euler(schedule).repeat(20_000, axis=1)

    assert score(lambda each: torch.from_numpy(run(each)), KARRAS) == score(run, KARRAS)
