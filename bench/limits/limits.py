"""Processor time and peak memory of whole commands, at an input's usual size and at ten times it."""

import json
import random
import resource
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from measure import Results

# Ten times the input may cost ten times as much. The rest allows for sorting, caches and noise.
GROWTH_MAX = 15


@dataclass
class User:
    program: Path
    folder: Path

    def write(self, lines: Iterable[str]) -> None:
        with (self.folder / "input").open("w") as file:
            file.writelines(f"{line}\n" for line in lines)

    def run(self, line: str) -> tuple[float, float]:
        """Seconds and MiB. GNU time measures the peak, since a child of Python would inherit Python's."""
        command = ["time", "-f", "%M", str(self.program), "--home", "home", *shlex.split(line)]
        before = children_seconds()
        done = subprocess.run(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        return children_seconds() - before, int(done.stderr.split()[-1]) / 1024


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def csv(user: User, rows: int, columns: int = 10) -> str:
    names = ",".join(f"x{column}" for column in range(columns))
    values = [f"{random.gauss(20, 5):.2f}" for _ in range(1_000)]
    user.write(",".join(random.choices(values, k=columns)) if row else names for row in range(rows + 1))
    return "import input --stream s"


def json_lines(user: User, rows: int) -> str:
    user.write(json.dumps({"t": row % 400 / 10, "air": {"wet": row % 3 == 0, "co2": row % 997}}) for row in range(rows))
    return "import input --stream s"


def labelled(flag: str) -> Callable[[User, int], str]:
    def prepare(user: User, labels: int) -> str:
        user.write(["name,x", *(f"n{row % labels},{row % 97}" for row in range(100_000))])
        return f"import input --stream s {flag} name"

    return prepare


def query(line: str) -> Callable[[User, int], str]:
    def prepare(user: User, rows: int) -> str:
        user.run(csv(user, rows))
        return line

    return prepare


def where(user: User, comparisons: int) -> str:
    user.run(csv(user, 100_000))
    return f"stats s --where '{' or '.join(f'x{n % 10} > {30 + n}' for n in range(comparisons))}'"


def frames(user: User, count: int) -> str:
    user.write(f"01{n % 100:08x}000000{n // 100:04x}{random.randbytes(30).hex()}" for n in range(count))
    return "ingest input"


def circuit(user: User, gates: int) -> str:
    head = [f"{gates} {gates + 128}", "2 64 64", "1 64", ""]
    user.write([*head, *(f"2 1 {n} {n + 127} {n + 128} {'XOR' if n % 4 else 'AND'}" for n in range(gates))])
    return "circuit eval input --input 0123456789abcdef fedcba9876543210"


def rule(user: User, comparisons: int) -> str:
    ports = [f"input x{n}: 0 to 100 step 0.1" for n in range(comparisons)]
    user.write([*ports, *(f"output y{n}: bool = 2 * x{n} > x0 + {n % 90}" for n in range(comparisons))])
    return "circuit info input"


def policy(user: User, attributes: int) -> str:
    user.run("abe setup")
    user.write(["a reading"])
    return f"abe encrypt input -o output --policy '{' and '.join(f'a{n}' for n in range(attributes))}'"


def shared_file(user: User, megabytes: int) -> str:
    user.run("abe setup")
    user.write("x" * 999 for _ in range(1_000 * megabytes))
    return "abe encrypt input -o output --policy a"


CASES: list[tuple[str, int, Callable[[User, int], str]]] = [
    ("import: CSV rows of 10 columns", 100_000, csv),
    ("import: columns of 10,000 rows", 100, lambda user, columns: csv(user, 10_000, columns)),
    ("import: JSON lines", 100_000, json_lines),
    ("import: levels in 100,000 rows", 1_000, labelled("--category")),
    ("import: devices in 100,000 rows", 1_000, labelled("--device-column")),
    ("ingest: frames", 100_000, frames),
    ("stats: rows", 100_000, query("stats s")),
    ("stats: comparisons in --where", 10, where),
    ("train: rows", 100_000, query("train s --target x0")),
    ("train: rows, in a worker", 100_000, query("train s --target x0 --engine insecure-simulator")),
    ("export: rows", 100_000, query("export s")),
    ("circuit eval: gates", 100_000, circuit),
    ("circuit info: outputs of a rule", 20, rule),
    ("abe encrypt: attributes in a policy", 20, policy),
    ("abe encrypt: MB of a file", 10, shared_file),
]


def measure(program: Path, prepare: Callable[[User, int], str], size: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir="target") as folder:
        user = User(program, Path(folder))
        user.run("init")
        return user.run(prepare(user, size))


def main() -> None:
    random.seed(1)
    program, results, times, peaks = Path(sys.argv[1]).resolve(), Results(), [], []
    results.row("input, and its usual size", f"{'usual':>19}{'ten times':>22}")
    for label, size, prepare in CASES:
        usual, large = (measure(program, prepare, size * factor) for factor in (1, 10))
        results.row(f"{label}, {size:,}", "   ".join(f"{seconds:7.3f} s {peak:5.0f} MiB" for seconds, peak in (usual, large)))
        times.append(large[0] / usual[0])
        peaks.append(large[1] / usual[1])
    results.at_most("worst growth of time at ten times the size", max(times), GROWTH_MAX)
    results.at_most("worst growth of memory at ten times the size", max(peaks), GROWTH_MAX)
    print(json.dumps(results.targets))


if __name__ == "__main__":
    main()
