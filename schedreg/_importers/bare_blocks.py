"""diffusers' settings with no class, as a training script passes them to one of its choice."""

from schedreg._importers.diffusers import locations
from schedreg._importers.diffusers.classes import Settings
from schedreg._importers.diffusers.conversion import KEYS
from schedreg._importers.toolkit import Block, Imported, Request
from schedreg.errors import ConfigError

# Our own configs have none of these, and nor has a learning-rate schedule.
_TELLING_KEYS = {"num_train_timesteps", "beta_schedule", "trained_betas", "use_dynamic_shifting"}
_OUR_KEYS = {"type", "use", "schedules"}


def recognises(block: Block, request: Request) -> bool:
    keys = block.members.keys()
    if request.scheduler is None and keys & _OUR_KEYS:  # a mistake in a config of ours
        return False
    if keys & _TELLING_KEYS and len(keys & KEYS) > 1:
        return True
    return bool(block.path) and "sched" in str(block.path[-1]) and is_pointed_at(block, request)


def is_pointed_at(block: Block, request: Request) -> bool:
    """With its class named, one setting such as `shift` is enough."""
    return request.scheduler is not None and any(key in block for key in Settings.model_fields)


def read(block: Block, request: Request) -> Imported:
    if request.scheduler is None and "_target_" not in block:
        hint = "name it with scheduler (--scheduler), such as DDIMScheduler"
        raise ConfigError(f"names no scheduler class, and the numbers depend on it; {hint}")
    return locations.import_block(block, request)
