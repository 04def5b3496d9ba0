"""Timing, the command under test, and the table of results."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

RELEASE = Path("target/release").resolve()
SIMULATOR = ("--engine", "insecure-simulator")


@dataclass
class Timing:
    seconds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def best(self) -> float:
        return min(self.seconds)

    def __str__(self) -> str:
        return f"{self.median:.3f} s ({min(self.seconds):.3f} to {max(self.seconds):.3f})"


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turn(*works: Callable[[], object], rounds: int = 7, pause_seconds: float = 0.15) -> list[Timing]:
    """Alternates the works, so that a slow spell of the machine falls on all of them."""
    timings = [Timing([]) for _ in works]
    for _ in range(rounds):
        for work, timing in zip(works, timings):
            # A BLAS keeps its threads spinning for a moment after its work.
            time.sleep(pause_seconds)
            timing.seconds.append(once(work))
    return timings


class Home:
    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder = folder
        self.run("init", *flags)

    def command(self, *arguments: object) -> list[str]:
        return [str(RELEASE / "priviot"), "--home", str(self.folder), "--json", *map(str, arguments)]

    def run(self, *arguments: object) -> Any:
        done = subprocess.run(self.command(*arguments), capture_output=True, check=False)
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        return json.loads(done.stdout)

    def play_fleet(self, stream: str, devices: int, frames: int, fields: int, interval_seconds: int = 0) -> None:
        arguments = [self.folder, stream, devices, frames, fields, interval_seconds]
        subprocess.run([RELEASE / "priviot-bench-fleet", *map(str, arguments)], check=True)


@dataclass
class Results:
    targets: list[dict[str, object]] = field(default_factory=list)

    def row(self, label: str, text: object) -> None:
        print(f"  {label:<64} {text}", flush=True)

    def at_most(self, figure: str, value: float, target: float, note: str = "") -> None:
        self.judge(figure, value, target, value <= target, note)

    def at_least(self, figure: str, value: float, target: float) -> None:
        self.judge(figure, value, target, value >= target, "")

    def judge(self, figure: str, value: float, target: float, holds: bool, note: str) -> None:
        self.row(figure, f"{value:.2f}{note}, target {target}: {'holds' if holds else 'MISSED'}")
        self.targets.append({"figure": figure, "value": round(value, 3), "target": target, "holds": holds})

    def ratio(self, figure: str, ours: Timing, theirs: Timing, target: float | None = None) -> None:
        ratios = [a / b for a, b in zip(ours.seconds, theirs.seconds)]
        spread = f" ({min(ratios):.2f} to {max(ratios):.2f})"
        if target is None:
            self.row(figure, f"{statistics.median(ratios):.2f}{spread}")
        else:
            self.at_most(figure, statistics.median(ratios), target, spread)
