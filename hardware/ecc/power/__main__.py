"""Assesses the leakage of the simulated P-256 core, and writes a report with plots."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from . import build, curve, report, summary
from .assessment import FIRST_T_TRACES, Settings, assess
from .device import Device

RANDOM_CASES = 20
OPTIONS = (
    ("noise", float, 0, 10_000, "measurement noise: its standard deviation in toggles per cycle"),
    ("keys", int, 1, 1000, "keys to recover"),
    ("max_averaged", int, 1, 100_000, "most traces of one key to average"),
    ("max_t_traces", int, FIRST_T_TRACES, 1_000_000, "most traces in a t-test"),
    ("seed", int, 0, 2**32 - 1, "seed of the keys, the random source and the measurement noise"),
)


def within(kind: Callable[[str], float], least: int, most: int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"{text} is out of range; give {least} to {most}")
        return value

    return number


def say(progress: str) -> None:
    print(progress, file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run power", description=__doc__)
    for name, kind, least, most, meaning in OPTIONS:
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=within(kind, least, most),
            default=getattr(Settings, name),
            metavar="N",
            help=f"{meaning} (default %(default)s)",
        )
    parser.add_argument("--report", type=Path, default=build.BUILT / "report", metavar="DIR", help="where to write")
    parser.add_argument("--instructions", action="store_true", help="only characterise the CPU, and write noise.S")
    arguments = parser.parse_args()
    try:
        arguments.report.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SystemExit(f"error: {error}\nhint: give --report a folder that you can write to") from None

    say("building the simulator and characterising the CPU")
    device = Device()
    if arguments.instructions:
        print(report.instruction_table(device).text(), f"Noise functions: {device.noise_source}", sep="\n\n")
        return
    settings = Settings(**{name: getattr(arguments, name) for name, *_ in OPTIONS})
    assessment = assess(device, settings, curve.edge_cases() + curve.random_cases(RANDOM_CASES, settings.seed), say)
    print(summary.preamble(assessment), *(table.text() for table in summary.tables(assessment)), sep="\n\n")
    print(f"\nReport: {report.write(arguments.report, device, assessment)}")
    print(json.dumps([asdict(target) for target in summary.targets(assessment)]))


if __name__ == "__main__":
    main()
