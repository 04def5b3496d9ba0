"""Ingest through a server into PostgreSQL, beside COPY of the same frames into the same PostgreSQL.

Alone: python3 bench/cluster/ingest.py PRIVIOT [FRAMES_EACH]. docs/reference/performance.md gives the method.
"""

import http.client
import json
import os
import random
import re
import ssl
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DEVICES = 10_000
FRAME_BYTES = 44
GATEWAY_BATCH_FRAMES = 20_000
SMALL_BATCH_FRAMES = 1_000
ROUNDS = 3
PATIENCE_SECONDS = 600
SCHEMA = "bench_ingest"
COPY_HEADER, COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def fleet(each: int) -> list[bytes]:
    """The devices take turns. To all that is measured here, random bytes are as good as ciphertext."""
    noise = random.Random(1)
    senders = [(device * 0x9E3779B1 % 2**32).to_bytes(4, "big") for device in range(DEVICES)]
    return [
        b"\1" + sender + index.to_bytes(5, "big") + noise.randbytes(FRAME_BYTES - 10)
        for index in range(each)
        for sender in senders
    ]


def batches(frames: list[bytes], size: int, prefix: bytes) -> list[bytes]:
    return [prefix + prefix.join(frames[start : start + size]) for start in range(0, len(frames), size)]


def output(*command: str, script: str | None = None) -> str:
    return subprocess.run(
        command, input=script, stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE_SECONDS
    ).stdout


def psql(url: str, script: str) -> str:
    quiet = "SET client_min_messages = warning;\n"
    return output("env", "LC_ALL=C", "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", url, script=quiet + script)


def clear(url: str) -> None:
    """Neither side pays for writing out the other's pages."""
    psql(url, f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE; CHECKPOINT;")


def copy_seconds(url: str, folder: Path, frames: list[bytes], size: int) -> float:
    """Binary, into a table with no index, which is COPY at its fastest. Each batch is one commit."""
    clear(url)
    lines = [f"CREATE SCHEMA {SCHEMA}; CREATE TABLE {SCHEMA}.frames (frame bytea);"]
    lines += ["SET synchronous_commit = on;", r"\timing on"]
    for number, rows in enumerate(batches(frames, size, struct.pack(">hi", 1, FRAME_BYTES))):
        path = folder / f"copy-{number}"
        path.write_bytes(COPY_HEADER + rows + COPY_TRAILER)
        lines.append(rf"\copy {SCHEMA}.frames FROM '{path}' (FORMAT binary)")
    os.sync()
    said = psql(url, "\n".join([*lines, r"\timing off", f"SELECT count(*) FROM {SCHEMA}.frames;"]))
    if int(said.split()[-1]) != len(frames):
        raise RuntimeError("COPY did not store all frames")
    return sum(float(milliseconds) for milliseconds in re.findall(r"^Time: ([\d.]+) ms", said, re.MULTILINE)) / 1000


@contextmanager
def server(program: str, url: str) -> Iterator[dict[str, Any]]:
    store = f"{url}{'&' if '?' in url else '?'}schema={SCHEMA}"
    with subprocess.Popen(
        [program, "serve", "--listen", "127.0.0.1:0", "--json"],
        env={**os.environ, "PRIVIOT_DATABASE": store},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            assert process.stdout
            ready = ""
            while (line := process.stdout.readline()) not in ("}\n", ""):
                ready += line
            if not ready:
                raise RuntimeError("priviot serve did not start")
            yield json.loads(ready + "}")
        finally:
            process.kill()


def priviot_seconds(program: str, url: str, folder: Path, frames: list[bytes], size: int) -> tuple[float, float]:
    """Until the last batch is acknowledged, and from then until all are compacted."""
    clear(url)
    bodies = [b"\1" + items for items in batches(frames, size, bytes(6) + struct.pack(">H", FRAME_BYTES))]
    with server(program, url) as ready:
        home = [program, "--home", tempfile.mkdtemp(dir=folder), "--json"]
        output(*home, "init", "--server", ready["invite"])
        gateway, counter = (json.loads(output(*home, "token", "add"))["token"] for _ in range(2))
        # The command line issues no token that may count frames, so the second is promoted.
        psql(url, f"UPDATE {SCHEMA}.tokens SET scope = 0 WHERE id = (SELECT max(id) FROM {SCHEMA}.tokens);")
        pem = psql(url, f"SELECT convert_from(value, 'UTF8') FROM {SCHEMA}.settings WHERE name = 'tls.pem';")
        context = ssl.create_default_context(cadata=pem[: pem.index("-----BEGIN PRIVATE")])
        context.check_hostname = False
        connection = http.client.HTTPSConnection(ready["address"], timeout=PATIENCE_SECONDS, context=context)
        connection.connect()

        def post(path: str, token: str, body: bytes) -> Any:
            connection.request("POST", path, body, {"Authorization": f"Bearer {token}"})
            reply = connection.getresponse()
            if reply.status != 200:
                raise RuntimeError(reply.read().decode())
            return json.load(reply)

        os.sync()
        start = time.perf_counter()
        for body in bodies:
            post("/v1/frames", gateway, body)
        acknowledged = time.perf_counter()
        census = post("/v1/frames/census", counter, b"{}")
        compacted = time.perf_counter()
        connection.close()
    if sum(count for _, count in census) != len(frames):
        raise RuntimeError("priviot did not store all frames")
    return acknowledged - start, compacted - acknowledged


def measure(program: str, url: str, folder: Path, frames_each: int = 100) -> list[dict[str, Any]]:
    """Prints a table, and returns the target. `url` is from scripts/postgres, and `folder` is scratch space."""
    frames = fleet(frames_each)

    def show(name: str, seconds: list[float]) -> float:
        median = statistics.median(seconds)
        print(f"{name:<60}{len(frames) / median:>12,.0f} frames/s", flush=True)
        return median

    ratios = {}
    for size in (SMALL_BATCH_FRAMES, GATEWAY_BATCH_FRAMES):
        rounds = [
            (copy_seconds(url, folder, frames, size), *priviot_seconds(program, url, folder, frames, size))
            for _ in range(ROUNDS)
        ]
        peer = show(f"COPY, a row each, in batches of {size:,}", [copy for copy, _, _ in rounds])
        ratios[size] = peer / show(f"priviot over HTTPS, in batches of {size:,}", [ours for _, ours, _ in rounds])
        show("the same, and then compacted", [ours + compaction for _, ours, compaction in rounds])
    show("COPY of all frames in one commit", [copy_seconds(url, folder, frames, len(frames)) for _ in range(ROUNDS)])
    clear(url)
    for size, ratio in ratios.items():
        print(f"{f'ingest over COPY, in batches of {size:,}':<60}{ratio:>12.2f}")
    ratio = ratios[GATEWAY_BATCH_FRAMES]
    return [{"figure": "ingest over COPY, in a gateway's batches", "value": ratio, "target": 1.0, "holds": ratio >= 1}]


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    postgres = str(Path(__file__).resolve().parents[2] / "scripts/postgres")
    # Not in /tmp, which may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        url = output(postgres, "start", folder).strip()
        try:
            print(json.dumps(measure(sys.argv[1], url, Path(folder), *map(int, sys.argv[2:]))))
        finally:
            output(postgres, "stop", folder)


if __name__ == "__main__":
    main()
