"""Exact, validated noise schedules for diffusion models.

>>> import schedreg
>>> schedreg.build(type="karras", steps=5).tolist()
[80.0, 17.5278, 2.5152, 0.1698, 0.002, 0.0]
"""

import sys as _sys

__version__ = "0.3.0"

# `__init__.pyi` lists the public names, for editors and for us. Each loads on first use, so that
# `schedreg --help` waits for neither NumPy nor Pydantic.
_STUB = __spec__.loader.get_data(f"{__file__.rpartition('.')[0]}.pyi").decode().splitlines()
_HOMES = {words[3]: words[1] for words in map(str.split, _STUB) if words[:1] == ["from"]}
__all__ = sorted(name for name, home in _HOMES.items() if home != __name__)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'schedreg' has no attribute {name!r}")
    module = f"{__name__}.{name}" if _HOMES[name] == __name__ else _HOMES[name]
    __import__(module)
    found = _sys.modules[module]
    return globals().setdefault(name, found if name not in __all__ else getattr(found, name))


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
