"""The software beside its peers, and the hardware beside Table 2 of Leveugle, Mkhinini and Maistri (2018)."""

import argparse
import json
import subprocess
from dataclasses import asdict, dataclass

DESIGNS = {
    "1024-26": "multiplier --degree 1024 --width 26 --dsps 24",
    "32768-32": "multiplier --degree 32768 --width 32 --dsps 12",
    "512-32-fast": "multiplier --degree 512 --width 32 --dsps 24",
    "512-32-small": "multiplier --degree 512 --width 32 --dsps 6",
    "sampler": "sampler",
}
# DSP blocks and microseconds.
PUBLISHED = {"1024-26": (3, 69.1), "32768-32": (192, 13_710), "512-32-fast": (368, 5.27), "512-32-small": (3, 66.41)}
SPEED_UPS = {(1024, 26): 5, (32768, 32): 3}


@dataclass
class Target:
    figure: str
    value: float
    target: float
    holds: bool


def output(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def show(*cells: object) -> None:
    print("".join(f"{cell!s:>13}" for cell in cells), flush=True)


def software() -> list[Target]:
    targets, others = [], []
    show("index", "degree", "bits", "ours, µs", "FLINT, µs", "tfhe-ntt, µs", "over FLINT")
    for row in map(json.loads, output("target/lattice/measure/release/priviot-bench-lattice").splitlines()):
        ratio = row["flint"] / row["ours"]
        times = (f"{row[name]:.1f}" if row[name] else "-" for name in ("ours", "flint", "tfhe"))
        show(row["index"], row["degree"], row["bits"], *times, f"{ratio:.2f}")
        if row["tfhe"]:
            wanted = SPEED_UPS[row["degree"], row["bits"]]
            figure = f"speed over FLINT at degree {row['degree']} and {row['bits']} bits"
            targets.append(Target(figure, round(ratio, 2), wanted, ratio >= wanted))
        else:
            others.append(ratio)
    return [*targets, Target("least speed over FLINT on the other rings", round(min(others), 2), 1, min(others) >= 1)]


def hardware(names: list[str]) -> list[Target]:
    print("\nSimulation and synthesis, not a board: resources for Xilinx 7-series, the clock routed on an ECP5.")
    show("design", "LUT", "FF", "DSP", "BRAM", "cycles", "MHz", "µs", "paper's DSP", "paper's µs")
    targets = []
    for name in names:
        flags = [*DESIGNS[name].split(), "--route", "--json", "-o", f"target/lattice/{name}"]
        report = json.loads(output("hardware/lattice/configure", *flags))
        keys = ("luts", "flip_flops", "dsps", "brams", "cycles", "megahertz", "microseconds")
        show(name, *(report[key] for key in keys), *PUBLISHED.get(name, ("-", "-")))
        if name in ("1024-26", "32768-32"):
            time, limit = report["microseconds"], PUBLISHED[name][1]
            targets.append(Target(f"microseconds of the {name} multiplier", time, limit, time <= limit))
        if name == "32768-32":
            dsps, limit = report["dsps"], PUBLISHED[name][0]
            targets.append(Target(f"DSP blocks of the {name} multiplier", dsps, limit, dsps < limit))
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run lattice", description=__doc__)
    parts = ["software", *DESIGNS]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    targets = software() if "software" in chosen else []
    if designs := [name for name in DESIGNS if name in chosen]:
        targets += hardware(designs)
    print(json.dumps([asdict(target) for target in targets]))


if __name__ == "__main__":
    main()
