"""Files that resemble ones we read, but whose keys mean something else."""

from schedreg._importers.toolkit import Block, Imported, Request
from schedreg.errors import ConfigError

_DDIM_KEY = "num_diffusion_timesteps"


def recognises(block: Block, request: Request) -> bool:
    holders = (block, block.parent) if block.path[-1:] == ("params",) else (block,)
    is_sgms = any(each and each.text("target").startswith("sgm.") for each in holders)
    return is_sgms or _DDIM_KEY in block


def read(block: Block, request: Request) -> Imported:
    reason = "this is a config of Stability AI's sgm, which leaves its numbers to defaults in code"
    if _DDIM_KEY in block:
        reason = "this is a config of the DDIM repository, whose keys only look like diffusers'"
    mend = "write the schedule by hand, with docs/importing.md and docs/other-libraries.md"
    raise ConfigError(f"{reason}; {mend}")
