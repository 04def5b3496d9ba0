"""Characterises each instruction, and makes eight noise functions from the table."""

import random
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import build
from .instructions import OPERANDS, function_table
from .simulator import Trng, simulate

REPEATS = 1000
SEEDS = 4
# About one to two point operations, and all different, so that the functions drift against the core.
FUNCTION_CYCLES = (120, 200, 160, 240, 260, 180, 220, 140)


@dataclass(frozen=True)
class Instruction:
    name: str
    cycles: float
    activity: float
    """Toggles per cycle in the whole system, with the core idle."""
    above_nop: float
    trace: NDArray[np.uint16]


def characterise() -> list[Instruction]:
    """Every instruction, quietest first."""
    source = function_table("repeated_instructions", [(name, REPEATS) for name in OPERANDS])
    image = build.firmware("characterise", [build.generated("characterise.S", source)])
    seeds = random.Random(0)
    table = []
    for index, name in enumerate(OPERANDS):
        measured = []
        for _ in range(SEEDS):
            run = simulate(image, [index, seeds.getrandbits(29)], Trng())
            before, during, after = (run.activity[start:end] for start, end in pairwise(run.marks))
            measured.append((len(during) / REPEATS, during.mean(), during.mean() - (before.mean() + after.mean()) / 2))
        cycles, activity, above_nop = np.mean(measured, axis=0)
        table.append(Instruction(name, cycles, activity, above_nop, run.activity[run.marks[0] : run.marks[-1]]))
    return sorted(table, key=lambda instruction: instruction.activity)


def choose(table: list[Instruction]) -> list[Instruction]:
    """The four quietest and the four loudest. What hides the core is the spread, and what costs energy is the mean."""
    return table[:4] + table[-4:]


def write_functions(chosen: list[Instruction]) -> Path:
    counts = [(each.name, round(cycles / each.cycles)) for each, cycles in zip(chosen, FUNCTION_CYCLES, strict=True)]
    return build.generated("noise.S", function_table("priviot_noise_functions", counts))
