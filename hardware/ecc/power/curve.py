"""P-256's numbers, the cases that try a multiplier, and the p256 crate's answers to them."""

import random
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from . import build

P = 2**256 - 2**224 + 2**192 + 2**96 - 1
N = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
B = 0x5AC635D8AA3A93E7B3EBBD55769886BC651D06B0CC53B0F63BCE3C3E27D2604B


class Outcome(IntEnum):
    OK = 0
    BAD_POINT = 1
    BAD_SCALAR = 2
    NO_RANDOMNESS = 3
    BAD_MODE = 4
    BUSY = 5


class Point(NamedTuple):
    x: int
    y: int

    @staticmethod
    def from_bytes(both: bytes) -> "Point":
        return Point(int.from_bytes(both[:32], "big"), int.from_bytes(both[32:], "big"))


GENERATOR = Point(
    0x6B17D1F2E12C4247F8BCE6E563A440F277037D812DEB33A0F4A13945D898C296,
    0x4FE342E2FE1A7F9B8EE7EB4A7C0F9E162BCE33576B315ECECBB6406837BF51F5,
)
Case = tuple[int, Point]


def point_from(x: int, step: int = 1) -> Point:
    """The first point on the curve, going from `x` by `step`."""
    while True:
        square = (x**3 - 3 * x + B) % P
        y = pow(square, (P + 1) // 4, P)
        if y * y % P == square:
            return Point(x, y)
        x += step


def random_cases(count: int, seed: int) -> list[Case]:
    source = random.Random(seed)
    return [(source.randrange(1, N), point_from(source.randrange(P))) for _ in range(count)]


def edge_cases() -> list[Case]:
    """Scalars and points at the ends of their ranges, on both sides."""
    carries_into_bit_256 = 3 * (2**256 - N)  # when the ladder adds 3N
    scalars = [0, 1, 2, 3, 2**32 - 1, 2**32, 2**128, 2**255 - 1, 2**255, 2**256 // 3, 2**257 // 3]
    scalars += [N // 2, N // 2 + 1, N // 3, carries_into_bit_256 - 1, carries_into_bit_256]
    scalars += [N - 3, N - 2, N - 1, N, N + 1, N + 2, 2**256 - 1]
    x, y = GENERATOR
    lowest = point_from(0)
    points = [lowest, point_from(P - 1, -1), Point(x, P - y), Point(lowest.x + P, lowest.y)]
    points += [Point(0, 0), Point(x, 0), Point(x, y ^ 1), Point(x ^ 2**255, y), Point(y, x), Point(x, 2**256 - 1)]
    # (x, 1) is on the curve, so only the range check can refuse its second spelling.
    x_for_one = 0x09E78D4EF60D05F750F6636209092BC43CBDD6B47E11A9DE20A9FEB2A50BB96C
    points += [Point(x_for_one, 1), Point(x_for_one, 1 + P)]
    return [(scalar, GENERATOR) for scalar in scalars] + [(N // 5, point) for point in points]


def expected(cases: Sequence[Case]) -> list[Point | Outcome]:
    lines = "".join(f"{scalar:064x} 04{x:064x}{y:064x}\n" for scalar, (x, y) in cases)
    answers = build.tool(build.BUILT / "oracle/debug/p256-oracle", stdin=lines).split()
    return [Point.from_bytes(bytes.fromhex(line[2:])) if line.startswith("04") else Outcome[line] for line in answers]
