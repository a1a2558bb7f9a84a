"""Files that we know by their look, and that have to be translated by hand."""

from schedreg._importers.toolkit import Block, Imported, Request
from schedreg.errors import ConfigError

_BY_HAND = "write the schedule by hand, with docs/importing.md and docs/other-libraries.md"
_TRAINERS = {
    "kohya": {"output_name", "pretrained_model_name_or_path"},
    "OneTrainer": {"base_model_name", "training_method"},
    "ai-toolkit": {"training_folder", "train"},
}


def recognises(block: Block, request: Request) -> bool:
    return _refusal(block) is not None


def read(block: Block, request: Request) -> Imported:
    raise ConfigError(f"this is a config of {_refusal(block)}")


def _refusal(block: Block) -> str | None:
    if block.target.startswith("sgm.") or block.text("target").startswith("sgm."):
        return f"Stability AI's sgm, which leaves its numbers to defaults in code; {_BY_HAND}"
    if "num_diffusion_timesteps" in block:
        return f"the DDIM repository, whose keys only look like diffusers'; {_BY_HAND}"
    for trainer, keys in _TRAINERS.items():
        if keys <= block.members.keys():
            hint = f"translate it with the rows for {trainer} in the table of docs/training.md"
            return f"{trainer}, whose noise depends on its code and the model; {hint}"
    return None
