"""Unmodified pipelines with tiny random networks."""

from contextlib import contextmanager
from functools import cache

import diffusers
import torch

BETAS = {
    "beta_schedule": "scaled_linear",
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "steps_offset": 1,
}


def scheduler(name, **settings):
    return getattr(diffusers, f"{name}Scheduler").from_config(BETAS | settings)


@cache
def parts():
    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(8, 8),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=8,
        attention_head_dim=2,
        norm_num_groups=2,
    )
    vae = diffusers.AutoencoderKL(block_out_channels=(4,), norm_num_groups=2)
    absent = dict.fromkeys(("text_encoder", "tokenizer", "safety_checker", "feature_extractor"))
    return {"unet": unet, "vae": vae, "requires_safety_checker": False, **absent}


def noise(*shape):
    return torch.randn(shape, generator=torch.manual_seed(1))


def run(pipe, steps, **options):
    pipe.set_progress_bar_config(disable=True)
    options |= {"prompt_embeds": noise(1, 3, 8), "guidance_scale": 1.0, "output_type": "latent"}
    return pipe(num_inference_steps=steps, generator=torch.manual_seed(2), **options)[0]


def sample(scheduler, steps=7, **options):
    kind = (
        "StableDiffusionImg2ImgPipeline" if options.get("strength") else "StableDiffusionPipeline"
    )
    pipe = getattr(diffusers, kind)(scheduler=diffusers.EulerDiscreteScheduler(**BETAS), **parts())
    pipe.scheduler = scheduler
    return run(pipe, steps, **options)


def distance(a, b):
    return ((a - b).norm() / b.norm()).item()


def flux(scheduler):
    torch.manual_seed(0)
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=4,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=8,
        num_attention_heads=1,
        joint_attention_dim=8,
        pooled_projection_dim=8,
        axes_dims_rope=(2, 2, 4),
    )
    absent = dict.fromkeys(("vae", "text_encoder", "tokenizer", "text_encoder_2", "tokenizer_2"))
    return diffusers.FluxPipeline(scheduler=scheduler, transformer=transformer, **absent)


def flux_options():
    return {"height": 64, "width": 64, "pooled_prompt_embeds": noise(1, 8)}


def unconditional(scheduler, kind="DDPM"):
    torch.manual_seed(0)
    unet = diffusers.UNet2DModel(
        sample_size=8,
        block_out_channels=(8,),
        down_block_types=("DownBlock2D",),
        up_block_types=("UpBlock2D",),
        norm_num_groups=2,
    )
    return getattr(diffusers, f"{kind}Pipeline")(unet=unet, scheduler=scheduler)


@contextmanager
def timesteps_told(network):
    told = []
    with network.register_forward_pre_hook(lambda _, inputs: told.append(inputs[1].item())):
        yield told


def sd3(scheduler):
    torch.manual_seed(0)
    transformer = diffusers.SD3Transformer2DModel(
        sample_size=8,
        patch_size=2,
        in_channels=4,
        out_channels=4,
        num_layers=1,
        attention_head_dim=8,
        num_attention_heads=1,
        joint_attention_dim=8,
        caption_projection_dim=8,
        pooled_projection_dim=8,
    )
    names = [part + end for part in ("text_encoder", "tokenizer") for end in ("", "_2", "_3")]
    absent = dict.fromkeys(("vae", *names))
    return diffusers.StableDiffusion3Pipeline(
        scheduler=scheduler, transformer=transformer, **absent
    )


def wan_network():
    torch.manual_seed(0)
    return diffusers.WanTransformer3DModel(
        num_attention_heads=1,
        attention_head_dim=12,
        in_channels=4,
        out_channels=4,
        text_dim=8,
        freq_dim=8,
        ffn_dim=8,
        num_layers=1,
        rope_max_seq_len=8,
    )


def wan(scheduler, **others):
    absent = dict.fromkeys(("vae", "text_encoder", "tokenizer"))
    return diffusers.WanPipeline(scheduler=scheduler, transformer=wan_network(), **absent, **others)


WAN_OPTIONS = {"height": 32, "width": 32, "num_frames": 1}
