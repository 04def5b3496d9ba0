"""The simulated device: firmware/commands.c with the driver and the noise functions."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from . import build, noise
from .curve import GENERATOR, Outcome, Point
from .simulator import Run, Trng, simulate

Mode = IntEnum("Mode", ["LADDER", "PLAIN", "ALWAYS"], start=0)
Command = IntEnum("Command", ["MULTIPLY", "PUBLIC_KEY", "READ", "WRITE", "STIR", "HAS_TRUE_RANDOM"], start=0)
PHASES: list[str] = re.findall(r"\w+", re.findall(r"\{([^}]*)\} phase_t", build.PACKAGE.read_text())[0])
LOOP_PHASES = ("DOUBLING", "ADDITION", "SELECT", "LADDER_ADDITION", "LADDER_DOUBLING")


@dataclass(frozen=True)
class Multiplication:
    result: Point | Outcome
    call_cycles: int
    """From the driver's call to its return."""
    activity: NDArray[np.uint16]
    """For each cycle in which the core was busy, as is `phases`."""
    phases: NDArray[np.uint8]

    def during(self, *phases: str) -> NDArray[np.bool_]:
        wanted = np.array([name in phases for name in PHASES])
        return wanted[self.phases]

    def starts(self, phase: str) -> NDArray[np.intp]:
        """The cycles in which the core enters `phase` from another."""
        return np.flatnonzero(np.diff(self.during(phase).astype(np.int8), prepend=0) == 1)

    @property
    def loop(self) -> slice:
        """The cycles of the loop over the scalar's bits."""
        cycles = np.flatnonzero(self.during(*LOOP_PHASES))
        return slice(int(cycles[0]), int(cycles[-1]) + 1)


def to_words(*numbers: int) -> list[int]:
    """Big-endian numbers, as they lie in the CPU's memory."""
    return [word for number in numbers for word in struct.unpack("<8I", number.to_bytes(32, "big"))]


def to_result(reply: Sequence[int]) -> Point | Outcome:
    if reply[0] != Outcome.OK:
        return Outcome(reply[0])
    return Point.from_bytes(struct.pack("<16I", *reply[1:]))


class Device:
    def __init__(self) -> None:
        self.instructions = noise.characterise()
        self.noise_functions = noise.choose(self.instructions)
        self.noise_source = noise.write_functions(self.noise_functions)
        self._image = build.firmware("commands", [*sorted(build.ECC.glob("driver/*.c")), self.noise_source])

    def run(self, words: Sequence[int], trng: Trng) -> Run:
        return simulate(self._image, words, trng)

    def multiply(self, mode: Mode, noisy: bool, scalar: int, trng: Trng, point: Point = GENERATOR) -> Multiplication:
        run = self.run([Command.MULTIPLY, mode, noisy, *to_words(scalar, *point)], trng)
        called, returned = run.marks
        busy = called + np.flatnonzero(run.phases[called:] != PHASES.index("IDLE"))
        return Multiplication(to_result(run.output), returned - called, run.activity[busy], run.phases[busy])
