"""Takes traces of the simulated device, and puts each way of running it through the same analyses."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from . import analysis, curve
from .analysis import Bits, Moments, Score, Templates, Trace
from .curve import GENERATOR, N, Outcome, Point
from .device import Device, Mode, Multiplication
from .simulator import Trng

BROKEN_BITS = 240
FIRST_T_TRACES = 64


@dataclass(frozen=True)
class Settings:
    noise: float = 10.0
    """The standard deviation of the measurement's error, in toggles per cycle."""
    keys: int = 20
    max_averaged: int = 256
    max_t_traces: int = 1024
    seed: int = 0


@dataclass(frozen=True)
class Setup:
    name: str
    mode: Mode
    noisy: bool = False
    true_random: bool = True


PLAIN = Setup("double-and-add", Mode.PLAIN)
NOISY = Setup("with noise firmware", Mode.PLAIN, noisy=True)
ALWAYS = Setup("add-always", Mode.ALWAYS)
LADDER = Setup("ladder", Mode.LADDER)
# A control: the same ladder, with the same "random" bits after each reset, has to fail the t-test.
UNSEEDED_LADDER = Setup("ladder, no true source", Mode.LADDER, true_random=False)


@dataclass(frozen=True)
class Recovery:
    traces: int
    threshold: Score
    aligned: Score
    """By templates where the steps differ in length, and else step by step."""


@dataclass(frozen=True)
class Findings:
    core_cycles: tuple[int, ...]
    call_cycles: tuple[int, ...]
    energy: float
    """Toggles in a multiplication, as a mean over the keys."""
    recoveries: list[Recovery]
    """From 1, 2, 4... averaged traces."""
    example: tuple[Multiplication, Trace]

    @property
    def activity(self) -> float:
        return self.energy / float(np.mean(self.core_cycles))

    @property
    def defeated_at(self) -> int | None:
        return next((each.traces for each in self.recoveries if each.threshold.mean >= BROKEN_BITS), None)


@dataclass(frozen=True)
class TTest:
    traces: int
    t: Trace

    @property
    def leaking_cycles(self) -> int:
        return int(np.sum(self.t > analysis.T_LIMIT))


@dataclass(frozen=True)
class Assessment:
    settings: Settings
    products: int
    """How many results were compared with the p256 crate's, and `wrong` of them differed."""
    wrong: int
    templates: Templates
    findings: dict[Setup, Findings]
    t_tests: dict[Setup, TTest]

    def energy_overhead(self, setup: Setup) -> float:
        return 100 * (self.findings[setup].energy / self.findings[PLAIN].energy - 1)


def _doublings(first: int, limit: int) -> Iterator[int]:
    while first < limit:
        yield first
        first *= 2
    yield limit


class Bench:
    """The device with a probe on it. Every result is compared with the p256 crate's."""

    def __init__(self, device: Device, settings: Settings) -> None:
        self.device = device
        self.settings = settings
        self.products = self.wrong = 0
        self._random = random.Random(settings.seed)
        self._error = np.random.default_rng(settings.seed)
        self._public_keys: dict[int, Point | Outcome] = {}
        self.keys = self._new_keys(settings.keys)
        self._profiling_key, self._fixed_key = self._new_keys(2)
        self.templates = self._profile()

    def _new_keys(self, count: int) -> list[int]:
        keys = [self._random.randrange(1, N) for _ in range(count)]
        self._public_keys.update(zip(keys, curve.expected([(key, GENERATOR) for key in keys]), strict=True))
        return keys

    def _checked(self, setup: Setup, case: curve.Case, expected: Point | Outcome) -> Multiplication:
        trng = Trng(self._random.getrandbits(64), cycles_per_bit=int(setup.true_random))
        run = self.device.multiply(setup.mode, setup.noisy, case[0], trng, case[1])
        self.products += 1
        self.wrong += run.result != expected
        return run

    def _capture(self, setup: Setup, key: int) -> tuple[Multiplication, Trace]:
        run = self._checked(setup, (key, GENERATOR), self._public_keys[key])
        return run, run.activity + self._error.normal(0, self.settings.noise, len(run.activity))

    def _profile(self) -> Templates:
        run, trace = self._capture(ALWAYS, self._profiling_key)

        def mean_of(phase: str) -> Trace:
            mean: Trace = trace[run.during(phase)].reshape(len(run.starts(phase)), -1).mean(axis=0)
            return mean

        return Templates(mean_of("DOUBLING"), mean_of("ADDITION"))

    def check(self, cases: Sequence[curve.Case]) -> None:
        for setup, (case, expected) in product((PLAIN, ALWAYS, LADDER), zip(cases, curve.expected(cases), strict=True)):
            self._checked(setup, case, expected)

    def _aligned_guesses(self, setup: Setup, run: Multiplication, loop: Trace) -> Bits:
        if setup.mode == Mode.PLAIN:
            return analysis.template_guesses(loop, self.templates)
        first, second = run.starts("LADDER_ADDITION" if setup.mode == Mode.LADDER else "ADDITION")[:2]
        return analysis.step_guesses(loop, int(second - first))

    def recover(self, setup: Setup, max_averaged: int) -> Findings:
        """Averages ever more traces of each key, until the threshold analysis has the keys or the limit is reached."""
        captures = [self._capture(setup, key) for key in self.keys]
        runs = [run for run, _ in captures]
        totals = [trace[run.loop].copy() for run, trace in captures]
        # The ladder walks the bits of key + 3N, and these give the key away just as well.
        secrets = [(key + 3 * N) % 2**256 if setup.mode == Mode.LADDER else key for key in self.keys]
        recoveries: list[Recovery] = []
        taken = 1
        for count in _doublings(1, max_averaged):
            for (key, total), _ in product(zip(self.keys, totals, strict=True), range(count - taken)):
                run, trace = self._capture(setup, key)
                total += trace[run.loop]
            taken = count
            means = [total / count for total in totals]
            by_threshold = [analysis.threshold_guesses(mean, self.templates) for mean in means]
            aligned = [self._aligned_guesses(setup, run, mean) for run, mean in zip(runs, means, strict=True)]
            recoveries.append(Recovery(count, analysis.score(by_threshold, secrets), analysis.score(aligned, secrets)))
            if recoveries[-1].threshold.mean >= BROKEN_BITS:
                break
        return Findings(
            tuple(len(run.activity) for run in runs),
            tuple(run.call_cycles for run in runs),
            float(np.mean([run.activity.sum() for run in runs])),
            recoveries,
            captures[0],
        )

    def t_test(self, setup: Setup) -> TTest:
        """One fixed key against random keys, in two independent halves, until a leak shows or the limit is reached."""
        halves = [(Moments(), Moments()) for _ in range(2)]
        for traces in _doublings(FIRST_T_TRACES, self.settings.max_t_traces):
            for fixed, varied in halves:
                for random_key in self._new_keys(traces // 4 - fixed.count):
                    for moments, key in ((fixed, self._fixed_key), (varied, random_key)):
                        run, trace = self._capture(setup, key)
                        # The result is a function of the key in any design, so its cycles would always be flagged.
                        moments.add(trace[~run.during("FROM_JACOBIAN", "FROM_PROJECTIVE", "WIPE")])
            test = TTest(4 * fixed.count, analysis.confirmed_t(*(analysis.welch_t(*half) for half in halves)))
            if test.leaking_cycles:
                break
        return test


def assess(device: Device, settings: Settings, cases: Sequence[curve.Case], say: Callable[[str], None]) -> Assessment:
    bench = Bench(device, settings)
    say("comparing results with the p256 crate")
    bench.check(cases)
    findings = {}
    for setup, limit in ((PLAIN, settings.max_averaged), (NOISY, settings.max_averaged), (ALWAYS, 1)):
        say(f"recovering keys: {setup.name}")
        findings[setup] = bench.recover(setup, limit)
    traces = findings[NOISY].recoveries[-1].traces
    say(f"recovering keys: {LADDER.name}, from up to {traces} traces")
    findings[LADDER] = bench.recover(LADDER, traces)
    t_tests = {}
    for setup in (*findings, UNSEEDED_LADDER):
        say(f"t-test: {setup.name}")
        t_tests[setup] = bench.t_test(setup)
    return Assessment(settings, bench.products, bench.wrong, bench.templates, findings, t_tests)
