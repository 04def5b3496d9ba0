"""An assessment as tables, and as figures beside their targets."""

from dataclasses import dataclass

import numpy as np

from .analysis import Score
from .assessment import ALWAYS, BROKEN_BITS, LADDER, NOISY, PLAIN, UNSEEDED_LADDER, Assessment

PAPER_BITS = {PLAIN: "about 240", NOISY: "none"}
PAPER_OVERHEAD = {NOISY: "+16%", ALWAYS: "+40%"}


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]
    """The first is the heading."""

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in self.rows)
        return "\n".join([self.title, *(line.rstrip() for line in lines)])


@dataclass(frozen=True)
class Target:
    figure: str
    value: float | None
    target: float | str
    holds: bool


def preamble(assessment: Assessment) -> str:
    settings = assessment.settings
    return (
        f"Simulated flip-flop switching, not silicon. {settings.keys} keys from seed {settings.seed}; measurement "
        f"noise of {settings.noise:g} toggles per cycle in every mode. {assessment.wrong} of "
        f"{assessment.products:,} results differ from the p256 crate's."
    )


def _beside_chance(score: Score) -> str:
    return f"{score.mean:.1f} ({score.chance:.1f})"


def tables(assessment: Assessment) -> list[Table]:
    costs = [["mode", "cycles", "toggles/cycle", "energy, M toggles", "overhead", "paper"]]
    single = [["mode", "threshold", "worst key", "best key", "paper", "cycle-aligned"]]
    averaged = [["mode", "traces", "threshold", "cycle-aligned"]]
    for setup, found in assessment.findings.items():
        cost = f"{np.mean(found.core_cycles):,.0f}", f"{found.activity:.1f}", f"{found.energy / 1e6:.2f}"
        costs.append([setup.name, *cost, f"{assessment.energy_overhead(setup):+.1f}%", PAPER_OVERHEAD.get(setup, "")])
        one, *more = found.recoveries
        by_threshold = _beside_chance(one.threshold), str(min(one.threshold.per_key)), str(max(one.threshold.per_key))
        single.append([setup.name, *by_threshold, PAPER_BITS.get(setup, ""), _beside_chance(one.aligned)])
        averaged += [[setup.name, str(r.traces), _beside_chance(r.threshold), _beside_chance(r.aligned)] for r in more]
    t_tests = [["mode", "traces", "largest |t| in both halves", "cycles that leak"]]
    for setup, test in assessment.t_tests.items():
        t_tests.append([setup.name, str(test.traces), f"{test.t.max():.1f}", f"{test.leaking_cycles:,}"])
    return [
        Table("Cost of a multiplication", costs),
        Table("Bits of 256 from one trace (chance in brackets)", single),
        Table("Bits of 256 from averaged traces (chance in brackets)", averaged),
        Table("Fixed key against random keys", t_tests),
    ]


def _at_chance(figure: str, score: Score) -> Target:
    return Target(figure, round(score.mean, 2), round(score.chance_limit, 2), score.mean <= score.chance_limit)


def targets(assessment: Assessment) -> list[Target]:
    plain, noisy, ladder = (assessment.findings[setup] for setup in (PLAIN, NOISY, LADDER))
    fewest = min(plain.recoveries[0].threshold.per_key)
    before, after = (np.array([found.core_cycles, found.call_cycles]) for found in (plain, noisy))
    added = int(np.max(after - before))
    overhead, always = (round(assessment.energy_overhead(setup), 1) for setup in (NOISY, ALWAYS))
    last = ladder.recoveries[-1]
    leaks, control = (assessment.t_tests[setup].leaking_cycles for setup in (LADDER, UNSEEDED_LADDER))
    return [
        Target("results that differ from the p256 crate's", assessment.wrong, 0, assessment.wrong == 0),
        Target("unprotected: fewest bits from one trace", fewest, BROKEN_BITS, fewest >= BROKEN_BITS),
        _at_chance("noise firmware: mean bits from one trace, by threshold", noisy.recoveries[0].threshold),
        Target("noise firmware: cycles added", added, 0, added == 0),
        Target("noise firmware: energy overhead in %, below add-always's", overhead, always, overhead < always),
        Target("noise firmware: averaged traces that defeat it", noisy.defeated_at, "found", bool(noisy.defeated_at)),
        _at_chance(f"ladder: mean bits from {last.traces} traces, by threshold", last.threshold),
        _at_chance(f"ladder: mean bits from {last.traces} traces, cycle-aligned", last.aligned),
        Target("ladder: cycles that fail the t-test", leaks, 0, leaks == 0),
        Target("control, ladder with no true source: cycles that fail the t-test", control, "some", control > 0),
    ]
