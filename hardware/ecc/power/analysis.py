"""What an observer of power traces can learn. Nothing here sees a key, except to score guesses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Trace = NDArray[np.float64]
Bits = NDArray[np.bool_]

KEY_BITS = 256
THRESHOLDS = 64
SHUFFLES = 1000
T_LIMIT = 4.5


def bits_of(key: int) -> Bits:
    """Most significant first."""
    return np.unpackbits(np.frombuffer(key.to_bytes(KEY_BITS // 8, "big"), np.uint8)).astype(np.bool_)


def _key_from(loop_bits: Sequence[int] | Bits) -> Bits:
    """Double-and-add spends nothing on the leading one, and its loop ends at bit 0."""
    return np.concatenate([np.zeros(KEY_BITS), [1], loop_bits])[-KEY_BITS:].astype(np.bool_)


def moving_average(trace: Trace, width: int) -> Trace:
    padded = np.pad(trace, (width // 2 + 1, (width - 1) // 2), mode="reflect")
    total = np.cumsum(padded)
    return (total[width:] - total[:-width]) / width


@dataclass(frozen=True)
class Templates:
    """The mean traces of one doubling and one addition, from a device whose key the observer knows."""

    doubling: Trace
    addition: Trace


def smoothed(trace: Trace, templates: Templates) -> Trace:
    """A window of one doubling makes a run of doublings flat, and each addition a peak."""
    width = len(templates.doubling)
    return moving_average(moving_average(trace, width), width // 2)


def thresholds(smooth: Trace) -> Trace:
    low, high = np.quantile(smooth, [0.01, 0.99])
    return np.linspace(float(low), float(high), THRESHOLDS)


def threshold_guesses(trace: Trace, templates: Templates) -> Bits:
    """One key for each threshold. A peak above it is an addition, and the time between peaks counts the doublings."""
    doubling = len(templates.doubling)
    addition = len(templates.addition)
    smooth = smoothed(trace, templates)
    guesses = []
    for threshold in thresholds(smooth):
        edges = np.flatnonzero(np.diff(smooth > threshold, prepend=False, append=False))
        peaks = np.concatenate([[-addition / 2], edges.reshape(-1, 2).mean(axis=1)])
        doublings = np.rint((np.diff(peaks) - addition) / doubling).astype(np.intp)
        # Peaks with no doubling between them are parts of one.
        ones = np.cumsum(doublings[doublings > 0]) - 1
        trailing = max(0, round((len(trace) - peaks[-1] - addition / 2) / doubling))
        bits = np.zeros(ones.max(initial=-1) + 1 + trailing, np.bool_)
        bits[ones] = True
        guesses.append(_key_from(bits))
    return np.array(guesses)


def template_guesses(trace: Trace, templates: Templates) -> Bits:
    """One key, from asking after each doubling which template the next cycles follow. Means are removed first."""
    width = min(len(templates.doubling), len(templates.addition))
    doubling, addition = (each[:width] - each[:width].mean() for each in (templates.doubling, templates.addition))
    bits = []
    at = 0
    while at + len(templates.doubling) <= len(trace):
        at += len(templates.doubling)
        window = trace[at : at + width]
        added = len(window) == width and np.sum((window - addition) ** 2) < np.sum((window - doubling) ** 2)
        bits.append(int(added))
        at += len(templates.addition) * int(added)
    return np.array([_key_from(bits)])


def step_guesses(trace: Trace, step_cycles: int) -> Bits:
    """For a loop whose steps take equal time: keys from splitting the steps in two by the power in one cycle.

    Each cycle of the step is tried, both ways up, as a sign of this bit or the next, or of its change."""
    steps = np.pad(trace, (-len(trace) % step_cycles, 0), mode="edge").reshape(-1, step_cycles).T
    high = steps > steps.mean(axis=1, keepdims=True)
    high = np.concatenate([high, np.roll(high, 1, axis=1)])
    changes = np.concatenate([high, ~high])
    values = np.logical_xor.accumulate(changes, axis=1)
    return np.array([_key_from(bits) for bits in np.concatenate([changes, values, ~values])])


@dataclass(frozen=True)
class Score:
    """Bits in the right place, for each key's best guess."""

    per_key: tuple[int, ...]
    chance: float
    """The mean that the same guesses get against keys whose bits were shuffled."""
    chance_limit: float
    """What 95% of such means stay within."""

    @property
    def mean(self) -> float:
        return float(np.mean(self.per_key))


def _best(guesses: Bits, keys: Bits) -> NDArray[np.float32]:
    agreement = (2 * keys.astype(np.float32) - 1) @ (2 * guesses.astype(np.float32) - 1).T
    best: NDArray[np.float32] = (agreement.max(axis=1) + KEY_BITS) / 2
    return best


def score(guesses: Sequence[Bits], keys: Sequence[int]) -> Score:
    shuffler = np.random.default_rng(0)
    real = []
    shuffled = []
    for candidates, key in zip(guesses, keys, strict=True):
        bits = bits_of(key)
        real.append(int(_best(candidates, bits[None])[0]))
        shuffled.append(_best(candidates, shuffler.permuted(np.tile(bits, (SHUFFLES, 1)), axis=1)))
    means = np.mean(shuffled, axis=0)
    return Score(tuple(real), float(means.mean()), float(np.quantile(means, 0.95)))


class Moments:
    """The running mean and variance of each cycle, as far as the shortest trace goes."""

    def __init__(self) -> None:
        self.count = 0
        self._sums: Trace = np.empty((2, 0))

    def add(self, trace: Trace) -> None:
        powers = np.stack([trace, trace * trace])
        length = min(len(trace), self._sums.shape[1])
        self._sums = self._sums[:, :length] + powers[:, :length] if self.count else powers
        self.count += 1

    @property
    def mean(self) -> Trace:
        mean: Trace = self._sums[0] / self.count
        return mean

    @property
    def variance(self) -> Trace:
        variance: Trace = np.maximum(self._sums[1] - self.count * self.mean**2, 0) / (self.count - 1)
        return variance


def welch_t(first: Moments, second: Moments) -> Trace:
    length = min(len(first.mean), len(second.mean))
    variance = first.variance[:length] / first.count + second.variance[:length] / second.count
    return (first.mean[:length] - second.mean[:length]) / np.sqrt(np.maximum(variance, 1e-12))


def confirmed_t(first: Trace, second: Trace) -> Trace:
    """The smaller |t| of two independent tests, where their signs agree.

    Among 100,000 cycles, one test alone passes T_LIMIT somewhere by luck about every other time."""
    length = min(len(first), len(second))
    first = first[:length]
    second = second[:length]
    return np.where(first * second > 0, np.minimum(np.abs(first), np.abs(second)), 0)
