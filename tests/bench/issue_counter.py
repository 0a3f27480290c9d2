"""Counts the cycles of a loop on a Cortex-A53 or A55, by the rules of ncnn's notes on dual issue.

Both issue up to two instructions a cycle, in order, and multiply one 128-bit vector in a cycle.
- A 128-bit load takes two cycles, and pairs with no multiply.
- An integer load, or arithmetic on a pointer, pairs with a multiply.
- On the A55, so does a 64-bit vector load, or an insert. On the A53 they pair only with each other.
- On the A53, no vector load issues four cycles after a multiply of floats.
Every load is taken to hit L1, and every branch to be foreseen. It is no measurement.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

MULTIPLIES = ("fmla", "sdot", "udot", "smlal", "smlal2")
TURNS = 40


class Kind(Enum):
    MULTIPLY = auto()
    OTHER_VECTOR = auto()
    WIDE_LOAD = auto()
    HALF_LOAD = auto()
    INSERT = auto()
    INTEGER_LOAD = auto()
    INTEGER = auto()


# The cycles until a result can be used. A sum goes on to the next multiply as soon as that.
LATENCY = {Kind.MULTIPLY: 4, Kind.INTEGER: 1, Kind.INSERT: 2}
USUAL_LATENCY = 3
LOADS = {Kind.WIDE_LOAD, Kind.HALF_LOAD, Kind.INTEGER_LOAD}
VECTOR_UNIT = {Kind.MULTIPLY, Kind.OTHER_VECTOR}


@dataclass(frozen=True)
class Instruction:
    name: str
    kind: Kind
    writes: tuple[str, ...]
    reads: tuple[str, ...]
    cycles: int = 1


def registers_in(text: str) -> tuple[str, ...]:
    found = re.findall(r"\b([vqdsxw])(\d+)\b", text)
    return tuple(("x" if bank in "xw" else "v") + number for bank, number in found)


def parse(line: str) -> Instruction:
    name, _, operands = re.sub(r"\s+", " ", line.strip()).partition(" ")
    every = registers_in(operands)
    if name.startswith(("ld", "prf")):
        targets, _, address = operands.rpartition("[")
        loaded = registers_in(targets)
        is_wide = re.search(r"\bq\d|\.(4s|16b|8h|2d)", targets) is not None and name != "ld1r"
        is_vector = any(register[0] == "v" for register in loaded)
        kind = Kind.WIDE_LOAD if is_wide else Kind.HALF_LOAD if is_vector else Kind.INTEGER_LOAD
        cycles = max(len(loaded), 1) * (2 if is_wide else 1)
        return Instruction(name, kind, loaded, registers_in(address), cycles)
    if name in MULTIPLIES:
        return Instruction(name, Kind.MULTIPLY, every[:1], every)
    if re.match(r"v\d+\.d\[1\], x", operands):
        return Instruction(name, Kind.INSERT, every[:1], every)
    if any(register[0] == "v" for register in every):
        return Instruction(name, Kind.OTHER_VECTOR, every[:1], every[1:])
    written = 0 if name.startswith(("b", "cb", "cmp", "nop")) else 1
    return Instruction(name, Kind.INTEGER, every[:written], every[written:])


def parse_loop(text: str) -> list[Instruction]:
    lines = (line.partition("//")[0].strip() for line in text.splitlines())
    return [parse(line) for line in lines if line and line[0] != "." and line[-1] != ":"]


def can_pair(first: Instruction, second: Instruction, core: str) -> bool:
    kinds = {first.kind, second.kind}
    if first.kind == second.kind != Kind.INTEGER or (len(kinds) == 2 and kinds <= LOADS):
        return False
    if not kinds & VECTOR_UNIT:
        return first.cycles == second.cycles == 1 or Kind.INTEGER in kinds
    beside = {Kind.INTEGER, Kind.INTEGER_LOAD}
    if core == "a55":
        beside |= {Kind.HALF_LOAD, Kind.INSERT}
    return bool(kinds & beside) and first.cycles == second.cycles == 1


def cycles_in_turn(loop: list[Instruction], core: str) -> float:
    """`core` is "a53" or "a55"."""
    ready: dict[str, int] = {}
    float_multiplies: set[int] = set()
    ends = []
    cycle, free = -1, 0
    alone: Instruction | None = None
    for _ in range(2 * TURNS):
        for instruction in loop:
            start = max((ready.get(register, 0) for register in instruction.reads), default=0)
            pairs = alone is not None and can_pair(alone, instruction, core)
            start = max(start, cycle if pairs else free)
            if core == "a53" and instruction.kind in (Kind.WIDE_LOAD, Kind.HALF_LOAD):
                while start - 4 in float_multiplies:
                    start += 1
            alone = None if start == cycle else instruction
            cycle, free = start, max(free, start + instruction.cycles)
            if instruction.name == "fmla":
                float_multiplies.add(start)
            done = start + instruction.cycles - 1 + LATENCY.get(instruction.kind, USUAL_LATENCY)
            ready.update(dict.fromkeys(instruction.writes, done))
        ends.append(cycle)
    return (ends[-1] - ends[TURNS - 1]) / TURNS


def share_of_peak(text: str, core: str) -> float:
    loop = parse_loop(text)
    return sum(own.kind == Kind.MULTIPLY for own in loop) / cycles_in_turn(loop, core)


def inner_loop(assembly: str) -> str:
    """Of those that hold no other, the one with the most multiplies."""
    loops = re.findall(r"^((\.L\w+):\n(?:\t.*\n)*?\t\S+\t.*\2)$", assembly, re.M)
    return str(max((loop for loop, _ in loops), key=lambda x: sum(map(x.count, MULTIPLIES))))
