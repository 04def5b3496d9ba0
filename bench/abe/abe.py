"""Measures each end device as a process of its own. Its work is a proxy for energy, not energy."""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

ROLES = Path("target/release/priviot-bench-abe").resolve()
WORKER = Path("target/release/priviot-agent").resolve()
RABE = Path("target/rabe/release/priviot-bench-rabe").resolve()
ROUTES = ("direct", "reference", "enhanced")
SIDES = ("sender", "receiver")
SIZES = (32, 1024, 65536)
ROUNDS = 5
# Past a window of 64, so that each message bears its share of the confirmations.
TIMED_MESSAGES = 193
COUNTED_MESSAGES = 65


class Cost(NamedTuple):
    microseconds: float
    instructions: float
    bytes: float

    def above(self, other: "Cost") -> "Cost":
        return Cost(*(ours - theirs for ours, theirs in zip(self, other)))


Costs = dict[str, Cost]


class Process:
    def __init__(self, command: Sequence[object], counts: Path | None = None) -> None:
        self.counts = counts
        counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--log-file=/dev/null"]
        prefix = [*counter, f"--cachegrind-out-file={counts}"] if counts else []
        self.child = subprocess.Popen(
            [*prefix, *map(str, command)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def line(self) -> str:
        assert self.child.stdout
        return str(self.child.stdout.readline()).strip()

    def finish(self) -> tuple[float, int]:
        """Its instructions if they are counted, else its CPU microseconds; and the number it printed."""
        printed = self.line()
        _, status, usage = os.wait4(self.child.pid, 0)
        self.child.returncode = status
        if status:
            raise SystemExit(f"error: {self.child.args!r} failed")
        if self.counts:
            work = float(self.counts.read_text().rsplit("summary:", 1)[1])
        else:
            work = (usage.ru_utime + usage.ru_stime) * 1e6
        return work, int(printed or 0)


@dataclass
class Site:
    agents: dict[str, str]

    def converse(
        self, route: str, count: int, size: int, *, attest: bool, counted: bool, pace: str = "burst"
    ) -> dict[str, tuple[float, int]]:
        def start(side: str, *more: str) -> Process:
            if attest:
                Path(f"{side}.session").unlink(missing_ok=True)
            command = [ROLES, side, route, self.agents[side], count, size, *more]
            return Process(command, Path(f"{side}.counts") if counted else None)

        receiver = start("receiver")
        sender = start("sender", receiver.line(), pace)
        return {"sender": sender.finish(), "receiver": receiver.finish()}

    def whole(self, route: str, count: int, *, attest: bool) -> Costs:
        """A whole run with messages of 32 bytes."""
        timed = [self.converse(route, count, 32, attest=attest, counted=False) for _ in range(ROUNDS)]
        counted = self.converse(route, count, 32, attest=attest, counted=True)
        return {side: Cost(statistics.median(run[side][0] for run in timed), *counted[side]) for side in SIDES}

    def marginal(self, route: str, count: int, size: int, *, counted: bool) -> dict[str, list[float]]:
        """What each message adds to a conversation that has none."""
        full, empty = (self.converse(route, n, size, attest=False, counted=counted) for n in (count, 0))
        return {side: [(a - b) / count for a, b in zip(full[side], empty[side])] for side in SIDES}

    def per_message(self, size: int) -> dict[str, Costs]:
        # The routes take turns, so that a slow spell of the machine falls on all of them.
        rounds = [
            {route: self.marginal(route, TIMED_MESSAGES, size, counted=False) for route in ROUTES}
            for _ in range(ROUNDS if size == SIZES[0] else 3)
        ]
        costs = {}
        for route in ROUTES:
            counted = self.marginal(route, COUNTED_MESSAGES, size, counted=True)
            costs[route] = {
                side: Cost(statistics.median(run[route][side][0] for run in rounds), *counted[side]) for side in SIDES
            }
        return costs

    def lone(self) -> dict[str, dict[str, float]]:
        """The CPU time of messages that wake each device. The sender's pauses alone are left out."""

        def once(route: str) -> dict[str, float]:
            full, empty = (
                self.converse(route, count, SIZES[0], attest=False, counted=False, pace="lone")
                for count in (TIMED_MESSAGES, 0)
            )
            return {side: (full[side][0] - empty[side][0]) / TIMED_MESSAGES for side in SIDES}

        rounds = [{route: once(route) for route in ROUTES} for _ in range(3)]
        pauses = {"sender": 1000 * milliseconds([ROLES, "idle"], TIMED_MESSAGES)(), "receiver": 0.0}
        return {
            route: {side: statistics.median(run[route][side] for run in rounds) - pauses[side] for side in SIDES}
            for route in ROUTES
        }


@dataclass
class Targets:
    results: list[dict[str, object]] = field(default_factory=list)

    def at_least(self, figure: str, value: float, target: float) -> None:
        holds = value >= target
        print(f"  {figure:<72}{value:>8.1f}, target {target}: {'holds' if holds else 'MISSED'}")
        self.results.append({"figure": figure, "value": round(value, 2), "target": target, "holds": holds})


def heading(title: str) -> None:
    print(f"\n{title:<42}" + "".join(f"{side + ': CPU µs':>18}{'instructions':>15}{'bytes':>9}" for side in SIDES))


def row(label: str, costs: Costs) -> None:
    cells = (f"{cost[0]:>18,.1f}{cost[1]:>15,.0f}{cost[2]:>9,.0f}" for cost in map(costs.__getitem__, SIDES))
    print(f"  {label:<40}{''.join(cells)}", flush=True)


def set_up_and_totals(site: Site) -> None:
    idle_time = statistics.median(Process([ROLES, "idle", 0]).finish()[0] for _ in range(ROUNDS))
    idle = Cost(idle_time, *Process([ROLES, "idle", 0], Path("idle.counts")).finish())
    heading("Set-up, and totals with it (32 bytes)")
    for route in ROUTES:
        first, later = site.whole(route, 0, attest=True), site.whole(route, 0, attest=False)
        if route != "direct":
            row(f"{route}: attesting the agent, once", {side: first[side].above(later[side]) for side in SIDES})
        row(f"{route}: opening a conversation", {side: later[side].above(idle) for side in SIDES})
        for count in (1, 100):
            total = site.whole(route, count, attest=True)
            row(f"{route}: total for {count}", {side: total[side].above(idle) for side in SIDES})


def milliseconds(command: Sequence[object], count: int) -> Callable[[], float]:
    return lambda: (Process([*command, count]).finish()[0] - Process([*command, 0]).finish()[0]) / count / 1000


def schemes() -> dict[str, float]:
    works = {
        "encrypt": milliseconds([ROLES, "encrypt", "plain"], 100),
        "decrypt": milliseconds([ROLES, "decrypt", "plain"], 100),
        "rabe encrypt": milliseconds([RABE, "encrypt"], 10),
        "rabe decrypt": milliseconds([RABE, "decrypt"], 10),
        "finish an outsourced decryption": milliseconds([ROLES, "finish", "plain"], 100),
        "encrypt, 10 of 100 keys revoked": milliseconds([ROLES, "encrypt", "revoking"], 30),
        "decrypt, 10 of 100 keys revoked": milliseconds([ROLES, "decrypt", "revoking"], 30),
    }
    rounds = [{name: work() for name, work in works.items()} for _ in range(ROUNDS)]
    times = {name: statistics.median(run[name] for run in rounds) for name in works}
    print("\nAn `and` of 10 attributes on 32 bytes, in CPU milliseconds")
    for name, time in times.items():
        print(f"  {name:<40}{time:>10.2f}")
    plain, revoking = (Process([ROLES, "encrypt", folder, 0]).finish()[1] for folder in ("plain", "revoking"))
    print(f"  the ciphertext has {plain} bytes, and {revoking} with those revocations")
    return times


def measure(site: Site) -> Targets:
    print("The end device's work under an `and` of 10 attributes. It is a proxy for energy, not energy.")
    print("The agents are simulated. CPU time includes the kernel's; instructions (valgrind) do not.")
    set_up_and_totals(site)
    by_size = {}
    for size in SIZES:
        heading(f"Each message of {size} bytes, in a burst")
        by_size[size] = site.per_message(size)
        for route in ROUTES:
            row(route, by_size[size][route])
    lone = site.lone()
    print("\nEach message of 32 bytes, 20 ms apart, in CPU µs")
    for route in ROUTES:
        print(f"  {route:<40}{lone[route]['sender']:>18,.1f}{lone[route]['receiver']:>42,.1f}")
    times, small, targets = schemes(), by_size[SIZES[0]], Targets()

    print("\nTargets, for each message of 32 bytes")
    in_burst = [{route: {side: small[route][side][n] for side in SIDES} for route in ROUTES} for n in (0, 1)]
    for name, costs in (("instructions", in_burst[1]), ("CPU time in a burst", in_burst[0]), ("CPU time apart", lone)):
        for route in ROUTES[1:]:
            worst = min(costs["direct"][side] / costs[route][side] for side in SIDES)
            targets.at_least(f"no offloading / {route}, {name}, on the worse device", worst, 100)
        saving = costs["reference"]["receiver"] / costs["enhanced"]["receiver"]
        targets.at_least(f"reference / enhanced, {name}, on the receiver", saving, 2)
    for work in ("encrypt", "decrypt"):
        targets.at_least(f"rabe's BSW / priviot, {work}", times[f"rabe {work}"] / times[work], 10)
    return targets


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        host = Process([ROLES, "site", WORKER])
        with host.child:
            targets = measure(Site(dict(zip(SIDES, host.line().split(), strict=True))))
    print(json.dumps(targets.results))


if __name__ == "__main__":
    main()
