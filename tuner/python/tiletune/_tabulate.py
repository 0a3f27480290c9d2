"""Turns a function of a kernel's knobs into expressions, which tiletune can evaluate by itself.

The function is called for each combination of the knobs that it reads, and of no others.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ._errors import InputError

MOST_CALLS = 100_000


class _Undecided(BaseException):
    """The function has read a knob that has no value yet."""


class _Config(Mapping[str, Any]):
    def __init__(self, names: Sequence[str], decided: Mapping[str, Any]) -> None:
        self._names = names
        self._decided = decided

    def __getitem__(self, name: str) -> Any:
        if name in self._names and name not in self._decided:
            raise _Undecided(name)
        return self._decided[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def tabulate(
    function: Callable[[Any], Iterable[Any]], knobs: Mapping[str, Any], defines: Mapping[str, Any]
) -> list[str]:
    """Gives an expression for each of the function's results. For other values, each is 0."""
    calls = 0

    def explore(decided: dict[str, Any]) -> list[str]:
        nonlocal calls
        if (calls := calls + 1) > MOST_CALLS:
            raise InputError(
                f"a function of the knobs has over {MOST_CALLS} cases; write it as an expression, "
                'such as "A * B <= 64"'
            )
        try:
            return [_literal(x) for x in function(_Config(list(knobs), decided))]
        except _Undecided as undecided:
            name = undecided.args[0]
        cases = [(v, explore(decided | {name: v})) for v in _values(name, knobs[name])]
        return [
            "".join(f"{name} == {_literal(v)} ? ({_at(own, i)}) : " for v, own in cases) + "0"
            for i in range(max(len(own) for _, own in cases))
        ]

    return explore(dict(defines))


def _at(counts: list[str], index: int) -> str:
    return counts[index] if index < len(counts) else "1"


def _values(name: str, knob: Any) -> Iterable[Any]:
    if (
        isinstance(knob, (Mapping, str))
        or not isinstance(knob, Iterable)
        or not any(1 for _ in knob)
    ):
        raise InputError(
            f"a function reads the knob {name}, so give that as a list or a range of values; "
            "for a split, write the function as an expression"
        )
    return knob


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}'"
    return str(int(value)) if value == int(value) else repr(float(value))
