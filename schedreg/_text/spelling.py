"""How names and numbers may be written, and what is wrong with text that is neither."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_INTEGER = re.compile(rf"[-+]?{_DIGITS}")
DECIMAL = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 400

# Half the world writes a thousand like this, so it is a number only where fractions are.
ONE_OR_THOUSAND = re.compile(r"[1-9][0-9]{0,2}\.000")

_HINTS = {
    r"[0-9],[0-9]": "write a decimal point, not a decimal comma, and no comma between thousands",
    r"[0-9]:[0-9]": "a colon is no part of a number",
    r"^[-+]?0[xob]": "write it in decimal, with no prefix",
    r"(?i)^[-+]?\.?(nan|inf|infinity)$": "it must be finite",
    r"\$\{": "${...} is not resolved here; write the value, or pass the OmegaConf config to build",
}


def canonical(name: object) -> str:
    """Names ignore letter case and read `-` as `_`."""
    return str(name).lower().replace("-", "_")


def spelt_in(mapping: Mapping[Any, Any], key: str) -> Any:
    """`key` as `mapping` spells it, or as it is if `mapping` lacks it."""
    if key not in mapping:
        wanted = canonical(key)
        for own in mapping:
            if len(str(own)) == len(wanted) and canonical(own) == wanted:
                return own
    return key


def read_number(text: str) -> int | float | str:
    """The number that `text` plainly spells, always in decimal; or else the text."""
    if len(text) > _LONGEST_NUMBER or text[:1].isalpha():
        return text
    if text.isdigit() and text.isascii():
        return int(text)
    if not DECIMAL.fullmatch(text):
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return text if ONE_OR_THOUSAND.fullmatch(text) else float(text)


def read_index(text: str, length: int) -> int | None:
    """The item of a list that one part of a dotted key names, if it names one."""
    index = read_number(text)
    return index if isinstance(index, int) and 0 <= index < length else None


def why_no_number(text: str) -> str | None:
    """The likely reason that `text` was meant as a number but is none."""
    for character in text:
        if not character.isascii():
            return f"it holds {name_character(character)}; retype it in plain ASCII"
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text)), None)


def invisible_character(text: str) -> str | None:
    """A complaint about the first character that looks like a space or like nothing."""
    if not text.isascii():
        for character in text:
            if character != " " and unicodedata.category(character) in ("Zs", "Cf"):
                return f"found {name_character(character)}; delete it, or type a plain space"
    return None


def name_character(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def view_name(written: str) -> str:
    name = canonical(written)
    return "alphas_cumprod" if name == "alpha_bar" else name
