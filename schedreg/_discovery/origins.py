"""Which package each config class came from, for listings, locks and blame."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from schedreg import __version__


class Origin(NamedTuple):
    package: str
    version: str | None = None

    def __str__(self) -> str:
        return f"{self.package} {self.version}" if self.version else self.package


OURS = Origin("schedreg", __version__)
_ORIGINS: WeakKeyDictionary[type, Origin] = WeakKeyDictionary()


def record_origin(cls: type, origin: Origin) -> None:
    _ORIGINS.setdefault(cls, origin)


def origin_of(cls: type) -> Origin:
    """The distribution that provided `cls`, or else its module."""
    return _ORIGINS.get(cls) or Origin(cls.__module__)
