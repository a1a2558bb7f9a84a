import pytest

from tests.manual import run_page
from tests.support import ROOT

diffusers = pytest.importorskip("diffusers")


def tiny_pipeline(name):
    unet = diffusers.UNet2DModel(
        sample_size=8,
        block_out_channels=(8,),
        down_block_types=("DownBlock2D",),
        up_block_types=("UpBlock2D",),
        norm_num_groups=2,
    )
    return diffusers.DDPMPipeline(unet=unet, scheduler=diffusers.DDPMScheduler())


def test_the_recipes_run_as_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(diffusers.DDPMPipeline, "from_pretrained", tiny_pipeline)  # no download
    assert run_page(ROOT / "docs" / "integrations.md") > 0
