"""Calls an installed pipeline, with stubs for all its parts, until it has set its scheduler."""

import dis
import inspect
import sys
from contextlib import suppress
from types import FunctionType, SimpleNamespace

import torch

SIZE = 32


class Anything(int):
    """A network, a tensor or a size. As a number it is SIZE."""

    def __new__(cls, size=SIZE):
        return super().__new__(cls, size)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return KNOWN.get(name, self)

    def __call__(self, *_, **__):
        return self

    def __iter__(self):
        """As many of itself as the caller unpacks."""
        caller = sys._getframe(1)
        code, place = caller.f_code.co_code, caller.f_lasti
        while dis.opname[code[place]] == "EXTENDED_ARG":
            place += 2
        is_unpacked = dis.opname[code[place]] == "UNPACK_SEQUENCE"
        return iter([self] * (code[place + 1] if is_unpacked else 1))

    def __len__(self):
        return 1

    def __setitem__(self, key, value):
        pass

    def __exit__(self, *_):
        return False

    @classmethod
    def __torch_function__(cls, *_, **__):
        return cls()

    __getitem__ = __enter__ = __call__
    __hash__ = int.__hash__


class Connectors(Anything):
    """LTX 2 loops over their three results."""

    def __call__(self, *_, **__):
        return (Anything(),) * 3


KNOWN = {
    "dtype": torch.float32,
    "device": torch.device("cpu"),
    "_execution_device": torch.device("cpu"),
    "vae_scale_factor": 8,
    "vae_scale_factor_spatial": 8,
    "patch_size": Anything(2),
    "transformer_spatial_patch_size": 2,
    "transformer_temporal_patch_size": 1,
    "image_condition_type": "token_replace",
    "latents_mean": [0.0],
    "latents_std": [1.0],
    "latent_channels": 1,
    "connectors": Connectors(),
    "audio_scheduler": None,
    "_validate_and_normalize_images": lambda *_: None,
}


class ReachedError(Exception):
    """Ends the call."""


def stop_after_set_timesteps(scheduler):
    """Returns a list that will hold the token count that the caller worked out."""
    native, tokens = scheduler.set_timesteps, []

    def set_timesteps(*arguments, **options):
        scheduler.was_called = True
        native(*arguments, **options)
        frame, names = sys._getframe(1), {}
        while frame.f_globals["__name__"].startswith("diffusers"):
            frame, names = frame.f_back, dict(frame.f_locals) | names
        sizes = ("image_seq_len", "video_sequence_length", "video_seq_len", "seq_len")
        tokens.append(next((int(names[key]) for key in sizes if key in names), SIZE))
        raise ReachedError

    set_timesteps.__signature__ = inspect.signature(native)
    scheduler.set_timesteps, scheduler.was_called = set_timesteps, False
    return tokens


class Parts(SimpleNamespace):
    """Stands in for `self`. Whatever it was not given is Anything."""

    def __getattr__(self, name):
        return KNOWN.get(name, Anything())


def call(cls, scheduler, steps, settings):
    """Returns the token count, and leaves the levels in `scheduler`."""
    tokens = stop_after_set_timesteps(scheduler)
    pipe = Parts(scheduler=scheduler, config=Parts(**settings))
    if hasattr(cls, "_get_timestep_schedule"):
        pipe._get_timestep_schedule = cls._get_timestep_schedule.__get__(pipe)
    options = {
        "num_inference_steps": steps,
        "height": 256,
        "width": 192,
        "num_frames": 5,
        "use_resolution_binning": False,
        "use_pe": False,
        "image_crf": 0,
        "guidance_schedule": [1.0] * steps,
    }
    with suppress(ReachedError):
        if hasattr(cls, "default_blocks_name"):
            _call_blocks(cls, pipe, options)
        else:
            _call_standard(cls, pipe, options)
    del scheduler.set_timesteps
    return tokens[0]


def _call_standard(cls, pipe, options):
    call = inspect.unwrap(cls.__call__)
    helpers = call.__globals__ | {
        "_expand_tensor_to_effective_batch": lambda *_, **__: torch.ones(1, 1, 1)
    }
    method = FunctionType(call.__code__, helpers, None, call.__defaults__, call.__closure__)
    method.__kwdefaults__ = call.__kwdefaults__
    _, *parameters = inspect.signature(method).parameters.values()
    options |= {"prompt": "a cat"}
    named = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
    required = {each.name: Anything() for each in named if each.default is each.empty}
    given = required | {each.name: options[each.name] for each in named if each.name in options}
    media = ("image", "video", "mask", "mask_image", "control_image", "prompt_embeds", "audio")
    with suppress(AttributeError, TypeError, ValueError):  # it needs more than a prompt
        method(pipe, **given)
    if pipe.scheduler.was_called:  # then the error was the scheduler's
        method(pipe, **given)
    method(pipe, **given, **{e.name: Anything() for e in named if e.name in set(media) - {*given}})


def _call_blocks(cls, pipe, options):
    def leaves(block):
        for inner in block.sub_blocks.values():
            yield from leaves(inner)
        yield block

    blocks = getattr(sys.modules["diffusers"], cls.default_blocks_name)()
    block = next(
        each
        for each in leaves(blocks)
        if type(each).__name__.endswith(("SetTimestepsStep", "SchedulerResetStep"))
        and "Transfer" not in type(each).__name__
    )
    optional = ("sigmas", "timesteps", "mu", "std", "strength", "guidance_scale")
    state = Parts(**{i.name: i.default for i in block.inputs if i.name in optional} | options)
    block.get_block_state = lambda _: state
    block(pipe, state, *[0] * ("k" in inspect.signature(block.__call__).parameters))
