"""Python's values, spelled as they would be on the command line."""

import numbers
import os
from collections.abc import Iterable, Mapping

from ._errors import InputError


def encode(value: object, keyword: str) -> bytes:
    """One text, path or number."""
    if not isinstance(value, str | os.PathLike | numbers.Real):
        wanted = (
            "a spelling, a path or a Model" if keyword == "workload" else "text, a path or a number"
        )
        raise InputError(f"{keyword} cannot be of type {type(value).__name__}; give {wanted}")
    try:
        word = os.fsencode(value if isinstance(value, os.PathLike) else str(value))
    except UnicodeError as error:
        raise InputError(f"{keyword} is not valid text: {error}") from None
    if b"\0" in word:
        raise InputError(f"{keyword} holds a zero byte; remove it")
    return word


def spell(keyword: str, value: object) -> list[bytes]:
    """A word for each time that the option would be given."""
    if value is None or value is False:
        return []
    if isinstance(value, Mapping):
        return [_spell_entry(keyword, name, item) for name, item in value.items()]
    return [encode(item, keyword) for item in listed(value)]


def listed(value: object) -> list[object]:
    is_list = isinstance(value, list | tuple | set | frozenset)
    return list(value) if is_list and isinstance(value, Iterable) else [value]


def _spell_entry(keyword: str, name: object, value: object) -> bytes:
    option = keyword.removesuffix("s")
    joint = b".." if option == "dim" else b"/"
    text = joint.join(encode(item, keyword) for item in listed(value))
    return encode(name, keyword) + (b":" if option == "split" else b"=") + text
