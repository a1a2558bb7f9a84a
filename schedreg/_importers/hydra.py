"""Blocks that name a diffusers class: Hydra's nodes, diffusers' own files, and LeRobot's policy."""

from schedreg._importers.diffusers import locations
from schedreg._importers.diffusers.classes import CLASSES
from schedreg._importers.toolkit import Block, Imported, Request
from schedreg.errors import ConfigError

_LEROBOT_KEY = "noise_scheduler_type"
_LEROBOT_CLASSES = {"DDPM": "DDPMScheduler", "DDIM": "DDIMScheduler"}


def recognises(block: Block, request: Request) -> bool:
    name = block.text("_class_name")
    if name.endswith("Scheduler") or (name and not block.path) or locations.is_index(block):
        return True
    parts = block.text("_target_").split(".")
    if parts[0] == "diffusers":
        return any(part.endswith("Scheduler") for part in parts)
    is_lerobots = _LEROBOT_KEY in block and "num_train_timesteps" in block
    return parts[-1] in CLASSES or is_lerobots or _wrapped_class(block) is not None


def read(block: Block, request: Request) -> Imported:
    named = _wrapped_class(block)
    if _LEROBOT_KEY in block and not request.scheduler:
        named = _LEROBOT_CLASSES.get(str(block.read([_LEROBOT_KEY])[_LEROBOT_KEY]))
        if named is None:
            raise ConfigError("must be DDPM or DDIM; or give --scheduler", _LEROBOT_KEY)
    return locations.import_block(block, request, named)


def _wrapped_class(block: Block) -> str | None:
    is_scheduler = block.target.startswith("diffusers.") and block.target.endswith("Scheduler")
    return block.target.rpartition(".")[2] if is_scheduler else None
