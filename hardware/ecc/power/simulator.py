"""Runs a firmware image on the Verilated system, through sim/harness.cpp."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from . import build

MAX_REPLY_WORDS = 4096
ENDINGS = {1: "the CPU trapped", 2: "it ran out of cycles", 3: "its image or its output is too large"}


class _Words(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("length", ctypes.c_uint64), ("capacity", ctypes.c_uint64))


class _Run(ctypes.Structure):
    _fields_ = (
        *((name, _Words) for name in ("image", "input", "output", "marks")),
        *((name, ctypes.c_uint64) for name in ("seed", "trng_period", "trng_stuck")),
        *((name, ctypes.c_void_p) for name in ("activity", "phases")),
        *((name, ctypes.c_uint64) for name in ("max_cycles", "cycles", "bits_left")),
    )


@dataclass(frozen=True)
class Trng:
    """A seeded stand-in for the true random source. With a period of 0 there is none."""

    seed: int = 0
    cycles_per_bit: int = 1
    stuck_at: int | None = None


@dataclass(frozen=True)
class Run:
    output: list[int]
    marks: list[int]
    activity: NDArray[np.uint16]
    """The flip-flops that switched in each cycle."""
    phases: NDArray[np.uint8]
    bits_left: int
    """The bits still set in the core's wide registers."""


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(build.simulator()))


def simulate(image: bytes, words: Sequence[int], trng: Trng, max_cycles: int = 1_000_000) -> Run:
    """Resets the system, and runs it until the firmware has read `words` and asks for more."""
    given = np.frombuffer(image, np.uint32), np.array(words, np.uint32)
    output, marks = np.empty((2, MAX_REPLY_WORDS), np.uint32)
    activity = np.empty(max_cycles, np.uint16)
    phases = np.empty(max_cycles, np.uint8)
    run = _Run(
        *(_Words(array.ctypes.data, len(array), len(array)) for array in given),
        *(_Words(array.ctypes.data, 0, len(array)) for array in (output, marks)),
        *(trng.seed, trng.cycles_per_bit, 2 if trng.stuck_at is None else trng.stuck_at),
        *(activity.ctypes.data, phases.ctypes.data, max_cycles),
    )
    if ending := _library().simulate(ctypes.byref(run)):
        raise RuntimeError(f"the simulation stopped at cycle {run.cycles}: {ENDINGS[ending]}")
    return Run(
        output[: run.output.length].tolist(),
        marks[: run.marks.length].tolist(),
        activity[: run.cycles].copy(),
        phases[: run.cycles].copy(),
        run.bits_left,
    )
