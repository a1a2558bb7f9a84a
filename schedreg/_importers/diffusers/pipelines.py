"""What each pipeline of diffusers 0.44 passes to its scheduler."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from schedreg._importers.toolkit import ToolSettings


class PipelineSettings(ToolSettings):
    """The settings of a pipeline itself that change its levels."""

    is_distilled: bool = False
    use_native_flow_schedule: bool = False
    sample_sigmas: list[float] | None = None
    distilled_sigmas: list[float] | None = None
    mu: float = 1.25
    std: float = 2.25
    alpha: float = 0.25


Grid = Literal[
    "own",
    "even",
    "even_less_one",
    "ace_step",
    "bria",
    "cogview4",
    "cosmos2",
    "cosmos3",
    "distilled_sigmas",
    "glm",
    "ideogram4",
    "ideogram46",
    "linear_quadratic",
    "sample_sigmas",
    "stable_audio",
]
Mu = Literal["line", "capped_line", "cogview4", "flux2", "hidream", "krea2", "root"]


@dataclass(frozen=True)
class PipelineRules:
    grid: Grid = "own"
    """The levels that it passes to its scheduler, which then shifts them."""
    mu: Mu | float | None = None
    """What it passes as the shift of a scheduler with `use_dynamic_shifting`."""
    spares_solvers: bool = False
    """Whether it leaves a solver with `use_flow_sigmas` its own grid."""
    line: Mapping[str, float] = field(default_factory=dict)
    """Its own constants for mu, which count where the class has none."""
    overwrites: Mapping[str, float] = field(default_factory=dict)
    """What its constructor writes into the scheduler's config."""
    note: str | None = None


_UNSHIFTED = "The network's timesteps are those of the grid before its shift."

# Each name lacks its ending, "Pipeline".
_PIPELINE_ROWS: list[tuple[PipelineRules, str]] = [
    (
        PipelineRules(),
        """
        AuraFlow ChronoEdit Cosmos2_5_PredictBase Cosmos2_5_Transfer JoyImageEdit JoyImageEditPlus
        Kandinsky5I2I Kandinsky5I2V Kandinsky5T2I Kandinsky5T2V Kandinsky6SR Kandinsky6TI2VA
        LTXI2VLongMultiPrompt LucyEdit Lumina LuminaText2Img PRX PRXPixel Sana SanaControlNet
        SanaImageToVideo SanaPAG SanaVideo SanaWM SkyReelsV2 SkyReelsV2DiffusionForcing
        SkyReelsV2DiffusionForcingImageToVideo SkyReelsV2DiffusionForcingVideoToVideo
        SkyReelsV2ImageToVideo StableDiffusion3ControlNet StableDiffusion3ControlNetInpainting
        StableDiffusion3PAG StableDiffusion3PAGImg2Img Wan WanAnimate WanImageToVideo WanVACE
        WanVideoToVideo WanModular WanImage2VideoModular Wan22Modular Wan22Image2VideoModular
        Wan22VaceModular WanAnimate2Modular WanAnimate2DistilledModular
        """,
    ),
    (
        PipelineRules(mu="line", line={"max_shift": 1.16}),
        "StableDiffusion3 StableDiffusion3Img2Img StableDiffusion3Inpaint StableDiffusion3Modular",
    ),
    (PipelineRules(mu=1.0), "EasyAnimate EasyAnimateControl EasyAnimateInpaint"),
    (PipelineRules(mu="hidream"), "HiDreamImage"),
    (
        PipelineRules("even"),
        """
        AnimaModular ErnieImage ErnieImageModular Flux3Modular Flux3DistilledModular HunyuanImage
        HunyuanImageRefiner HunyuanSkyreelsImageToVideo HunyuanVideo HunyuanVideoImageToVideo
        HunyuanVideo15 HunyuanVideo15ImageToVideo HunyuanVideo15Modular LongCatAudioDiT
        MiniMaxMusic3Modular OmniGen PAN2Modular
        """,
    ),
    (
        PipelineRules("even", "line", spares_solvers=True),
        "Flux FluxModular FluxKontextModular OvisImage",
    ),
    (
        PipelineRules("even", "line"),
        """
        BriaFibo BriaFibo2 BriaFiboEdit Chroma ChromaImg2Img ChromaInpaint FluxControl
        FluxControlImg2Img FluxControlInpaint FluxControlNet FluxControlNetImg2Img
        FluxControlNetInpaint FluxFill FluxImg2Img FluxInpaint FluxKontext FluxKontextInpaint
        LongCatImage LongCatImageEdit LTX LTXImageToVideo LTXModular Lumina2 Lumina2Text2Img
        MotifVideo MotifVideoImage2Video NucleusMoEImage QwenImage QwenImageControlNet
        QwenImageControlNetInpaint QwenImageEdit QwenImageEditInpaint QwenImageEditPlus
        QwenImageImg2Img QwenImageInpaint QwenImageModular QwenImageEditModular
        QwenImageEditPlusModular QwenImage21Modular VisualCloze VisualClozeGeneration ZImage
        ZImageControlNet ZImageControlNetInpaint ZImageImg2Img ZImageInpaint ZImageOmni
        ZImageModular
        """,
    ),
    (PipelineRules("even", "line", line={"max_shift": 1.16}), "DreamLite DreamLiteMobile"),
    (
        PipelineRules(
            "even", "line", line={"base_image_seq_len": 1024, "base_shift": 0.95, "max_shift": 2.05}
        ),
        "LTX2 LTX2Condition LTX2HDR LTX2ImageToVideo LTX2InContext LTX2Modular LTX25Modular",
    ),
    (
        PipelineRules("even", "flux2", spares_solvers=True),
        """
        Flux2 Flux2Klein Flux2KleinInpaint Flux2KleinKV Flux2Modular Flux2KleinModular
        Flux2KleinBaseModular
        """,
    ),
    (PipelineRules("even", "capped_line"), "HunyuanVideoFramepack"),
    (PipelineRules("even", "root"), "QwenImageLayered QwenImageLayeredModular"),
    (PipelineRules("even", "krea2", line={"max_image_seq_len": 6400}), "Krea2"),
    (PipelineRules("even", "line", line={"max_image_seq_len": 6400}), "Krea2Modular"),
    (PipelineRules("even", 1.15), "Krea2TurboModular"),
    (PipelineRules("even_less_one"), "KandinskyS2VModular"),
    (PipelineRules("ace_step", note="This is for the pipeline's default of shift=3."), "AceStep"),
    (PipelineRules("bria", "line"), "Bria"),
    (PipelineRules("cogview4", "cogview4", note=_UNSHIFTED), "CogView4 CogView4Control"),
    (PipelineRules("glm", "cogview4", note=_UNSHIFTED), "GlmImage"),
    (
        PipelineRules("cosmos2", overwrites={"sigma_min": 0.002, "sigma_max": 80.0}),
        "Cosmos2TextToImage Cosmos2VideoToWorld",
    ),
    (PipelineRules("cosmos3"), "Cosmos3Omni"),
    (
        PipelineRules(
            "cosmos3", note="Its transfer workflow always runs the scheduler's own grid."
        ),
        "Cosmos3OmniModular",
    ),
    (PipelineRules("distilled_sigmas"), "Cosmos3DistilledModular"),
    (PipelineRules("sample_sigmas", "line"), "QwenImage21 QwenImage21TurboModular"),
    (
        PipelineRules("ideogram4", note="This is for the pipeline's defaults of mu and std."),
        "Ideogram4 Ideogram4Modular",
    ),
    (PipelineRules("ideogram46"), "Ideogram46 Ideogram46Modular"),
    (PipelineRules("linear_quadratic"), "Mochi"),
    (PipelineRules("linear_quadratic", note=_UNSHIFTED), "LTXCondition"),
    (
        PipelineRules("stable_audio", note="This is for a full run with the pipeline's defaults."),
        "StableAudio3 StableAudio3AudioToAudio StableAudio3Inpaint",
    ),
]

PIPELINES = {f"{name}Pipeline": rules for rules, names in _PIPELINE_ROWS for name in names.split()}
NO_PIPELINE = PipelineRules(mu="line")

CALLED_WITH_LEVELS = (
    "LTX2DFRPipeline",
    "LTX2DFRTemporalRefinePipeline",
    "MiniMaxH3ImageModularPipeline",
    "PImageOSSModularPipeline",
    "PikaH3FlexModularPipeline",
)
"""These have no step count, only a list of levels in each call or in their config."""


class Pipeline(NamedTuple):
    """The pipeline that runs a scheduler, as far as it is known."""

    name: str | None = None
    settings: PipelineSettings | None = None
    is_named_by_user: bool = False

    @property
    def rules(self) -> PipelineRules | None:
        name = self.name or ""
        return NO_PIPELINE if name.lower() == "none" else PIPELINES.get(name)
