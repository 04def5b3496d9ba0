"""Secure and private function evaluation in the simulator, as the SGX paper measures them."""

import json
import math
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from link import Link
from measure import RELEASE, SIMULATOR, Results, once

NETWORKS = {"LAN": (0.001, 1e9), "WAN": (0.1, 1e8)}
PUBLISHED_AND_SIZES = {100: 2_139, 1_000: 36_317, 10_000: 524_457}
RULE = Path("examples/secret-rule/mildew.rule").resolve()
ROWS = 500_000


@dataclass
class Cost:
    """Of the party that it is highest for, after attestation. The time is that of the last to join."""

    bytes: int
    trips: int
    seconds: float
    outputs: list[str]


class Stage:
    def __init__(self, folder: Path, invite: str) -> None:
        self.folder, self.jobs = folder, 0
        port = invite.split(":")[2].split("/")[0]
        self.links = {party: Link(int(port)) for party in "ab"}
        for party, link in self.links.items():
            self.run(party, "init", "--server", invite.replace(f":{port}/", f":{link.port}/"))
            self.run(party, "job", "card", "-o", f"{party}.json")

    def run(self, party: str, *arguments: object) -> Any:
        command = [str(RELEASE / "priviot"), "--home", party, "--json", *SIMULATOR, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        return json.loads(done.stdout)

    def propose(self, *work: object) -> str:
        self.jobs += 1
        return str(self.run("a", "job", "new", *work, "--party", "a", "--party", "b=b.json", "--recipient", "a")["job_hash"])

    def evaluate(self, work: list[object], inputs: dict[str, list[object]], network: str) -> Cost:
        job = self.propose(*work)
        for link in self.links.values():
            (link.round_trip_seconds, link.bits_per_second), link.trips = NETWORKS[network], []
        with ThreadPoolExecutor() as pool:
            replies = list(pool.map(lambda party: self.run(party, "job", "join", job, *inputs[party], "--yes", "--wait"), "ab"))
        trips = [link.after_attestation() for link in self.links.values()]
        for link in self.links.values():
            link.round_trip_seconds, link.bits_per_second = 0, 1e12
        seconds = max(own[-1].ended for own in trips) - max(own[0].started for own in trips)
        return Cost(max(sum(trip.sent + trip.received for trip in own) for own in trips), max(map(len, trips)), seconds, replies[0]["outputs"])

    def last_workers_mebibytes(self) -> float:
        while len(peaks := (self.folder / "peaks").read_text().split()) < self.jobs:
            time.sleep(0.05)
        return int(peaks[-1]) / 1024


def write_layers(path: Path, kinds: list[str], layers: int, width: int) -> int:
    """Each gate reads two neighbours of the layer before. Returns the outputs for two inputs of 1."""
    wires, values, count = [0, 1], [1, 1], 2
    with path.open("w") as file:
        file.write(f"{layers * width} {layers * width + 2}\n2 1 1\n1 {width}\n\n")
        for layer in range(layers):
            kind, pairs = kinds[layer % len(kinds)], [(gate % len(wires), (gate + 1) % len(wires)) for gate in range(width)]
            file.writelines(f"2 1 {wires[a]} {wires[b]} {count + gate} {kind}\n" for gate, (a, b) in enumerate(pairs))
            results = [values[a] & values[b] if kind == "AND" else values[a] ^ values[b] for a, b in pairs]
            # A chain of single gates reads the second input again at each.
            wires, values, count = [*range(count, count + width), *[1][: width == 1]], results + [1][: width == 1], count + width
    return sum(bit << place for place, bit in enumerate(values[:width]))


def public_functions(stage: Stage, results: Results) -> None:
    work: list[object] = ["circuit", "circuit.txt", "--input", "a", "--input", "b"]
    inputs: dict[str, list[object]] = {party: ["--input", 1, "--allow", "unseen-circuit"] for party in "ab"}
    print(f"  {'circuit':<16}{'gates':>10}{'bytes':>8}{'trips':>7}{'LAN ms':>9}{'WAN ms':>9}{'worker MiB':>12}")
    worst_bytes, worst_memory = 0, 0.0
    for name, kinds in [("AND", ["AND"]), ("XOR", ["XOR"]), ("AX", ["AND", "XOR"])]:
        for shape in ["sequential", "parallel"]:
            for gates in [10**power for power in range(1, 7)]:
                width = 1 if shape == "sequential" else round(math.sqrt(gates))
                expected = write_layers(stage.folder / "circuit.txt", kinds, gates // width, width)
                lan, wan = (stage.evaluate(work, inputs, network) for network in NETWORKS)
                assert int(lan.outputs[0], 16) == int(wan.outputs[0], 16) == expected
                memory = stage.last_workers_mebibytes()
                worst_bytes, worst_memory = max(worst_bytes, lan.bytes, wan.bytes), max(worst_memory, memory)
                figures = f"{gates // width * width:>10}{wan.bytes:>8}{wan.trips:>7}{1e3 * lan.seconds:>9.1f}{1e3 * wan.seconds:>9.1f}{memory:>12.1f}"
                print(f"  {name + ' ' + shape:<16}{figures}", flush=True)
    results.at_most("kB for each party, up to a million gates", worst_bytes / 1e3, 2.47)
    results.at_most("worker's peak MiB, up to a million gates", worst_memory, 16)
    expected = write_layers(stage.folder / "circuit.txt", ["AND", "XOR"], 3_163, 3_163)
    cost = stage.evaluate([*work, "--memory", "64MiB"], inputs, "LAN")
    assert int(cost.outputs[0], 16) == expected
    results.at_most("worker's peak MiB, ten million gates", stage.last_workers_mebibytes(), 64, f" in {cost.seconds:.2f} s")


def private_functions(stage: Stage, results: Results) -> None:
    # The programming bits depend on the sizes alone, so a small function costs what a full one would.
    write_layers(stage.folder / "function.txt", ["AND"], 1, 1)
    for gates, published in PUBLISHED_AND_SIZES.items():
        and_size = stage.run("a", "circuit", "universal", "--inputs", 2, "--gates", gates, "--outputs", 1)["and_size"]
        results.at_most(f"AND size of the universal circuit for {gates} gates", and_size, published)
        work: list[object] = ["circuit", "--gates", gates, "--outputs", 1, "--input", "a:2", "--secret-of", "b"]
        lan, wan = (stage.evaluate(work, {"a": ["--input", 3], "b": ["--function", "function.txt"]}, network) for network in NETWORKS)
        assert lan.outputs == wan.outputs == ["1"]
        results.row("  bytes; round trips; LAN; WAN", f"{wan.bytes}; {wan.trips}; {1e3 * lan.seconds:.0f} ms; {1e3 * wan.seconds:.0f} ms")
    results.at_most("MB for a private function of 10,000 gates", wan.bytes / 1e6, 0.22)


def many_rows(stage: Stage, results: Results) -> None:
    rows = (f"{random.randint(-100, 500) / 10},{random.randint(0, 200) / 2},{random.random() < 0.5}\n" for _ in range(ROWS))
    (stage.folder / "rows.csv").write_text("temperature,humidity,vent\n" + "".join(rows))
    stage.run("a", "import", "rows.csv", "--stream", "beds")
    rule = stage.run("a", "circuit", "info", RULE)
    gates = stage.run("a", "circuit", "universal", RULE, "-o", "universal.txt")["gates"]
    with (stage.folder / "universal.txt").open() as circuit:
        single = float(subprocess.run([RELEASE / "priviot-bench-single"], stdin=circuit, capture_output=True, check=True).stdout)
    job = stage.propose("rule", RULE, "--secret-of", "b", "--gates", rule["gates_as_secret"])
    stage.run("a", "job", "join", job, "--stream", "beds", "--yes")
    many = ROWS / once(lambda: stage.run("b", "job", "join", job, "--function", RULE, "--yes", "--wait"))
    results.row("million gates a second: one row at a time; a whole job", f"{single * gates / 1e6:.0f}; {many * gates / 1e6:.0f}")
    results.at_least(f"a secret rule over {ROWS} rows / one row at a time", many / single, 30)


def main() -> None:
    random.seed(1)
    results = Results()
    with tempfile.TemporaryDirectory(dir="target") as name:
        folder = Path(name).resolve()
        # In a session of its own, `time` outlives the end of the job, and so can write its figure.
        worker = f"setsid -w time -a -o peaks -f %M {RELEASE / 'priviot'} insecure-simulator"
        (folder / "peaks").touch()
        command = [str(RELEASE / "priviot"), "serve", "--data", "data", "--listen", "127.0.0.1:0", "--simulator", worker]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                stage = Stage(folder, next(line[line.index("priviot://") :].strip() for line in server.stdout or [] if "priviot://" in line))
                for part in [public_functions, private_functions, many_rows]:
                    part(stage, results)
            finally:
                server.terminate()
    print(json.dumps(results.targets))


if __name__ == "__main__":
    main()
