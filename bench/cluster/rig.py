"""A whole cluster on loopback: PostgreSQL, two Ray nodes, a scheduler, and two servers behind a balancer."""

import contextlib
import itertools
import json
import os
import random
import secrets
import shlex
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 120
# Ray would replace 127.0.0.1 with the machine's outside address. Some of its ports listen on all
# addresses whatever it is told, so the cluster has a token.
NODES = {"head": "127.0.0.2", "node": "127.0.0.3"}
Found = TypeVar("Found")


def wait_for(what: str, probe: Callable[[], Found | None]) -> Found:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.02)
    return found


def free_ports() -> Iterator[int]:
    """Below those that the kernel hands out, so that one stays free while its server is down."""
    for port in itertools.count(random.randrange(30_000, 32_000)):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            probe.close()
            yield port


def kill_tree(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(process.pid)
        for member in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class Balancer(socketserver.ThreadingTCPServer):
    """Gives each connection to the next server that takes it."""

    daemon_threads = True

    def __init__(self, ports: list[int]) -> None:
        self.ports, self.turns = ports, itertools.count()
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        turn = next(self.turns) % len(self.ports)
        for port in self.ports[turn:] + self.ports[:turn]:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                threading.Thread(target=self._pump, args=(server, request), daemon=True).start()
                return self._pump(request, server)

    @staticmethod
    def _pump(source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while content := source.recv(1 << 20):
                sink.sendall(content)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Cluster(contextlib.ExitStack):
    """`package` is the folder that holds the Python package. `worker` replaces the simulator on the nodes."""

    def __init__(self, priviot: Path, package: Path, server_flags: list[list[str]], worker: str | None = None) -> None:
        super().__init__()
        self.priviot, self.server_flags, self.worker = priviot, server_flags, worker
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.ports = free_ports()
        self.environment = os.environ | {"PYTHONPATH": str(package), "PYTHONDONTWRITEBYTECODE": "1"}

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self) -> None:
        # Not in /tmp, which may be memory, where a sync costs nothing.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True)))
        self.folder.chmod(0o755)
        self.callback(self.database, "stop")
        self.callback(self._kill_all)
        # Even with reporting off, Ray would ask the clouds' metadata services where it is, and report that it is off.
        (self.folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.ray_address = f"{NODES['head']}:{next(self.ports)}"
        self.environment |= {
            "HOME": str(self.folder),
            "PRIVIOT_HOME": str(self.folder / "home"),
            "PRIVIOT_DATABASE": self.database("start"),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "none",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": str(self.folder),
        }
        self.start_node("head", "--head", "--include-dashboard=false", f"--port={self.ray_address.split(':')[1]}")
        # A scheduler lives on any node of its machine, and dies with it. So far there is only the head.
        self.start_scheduler()
        self.start_node("node")
        self.server_ports = [next(self.ports) for _ in self.server_flags]
        self.balancer = self.enter_context(Balancer(self.server_ports))
        self.callback(self.balancer.shutdown)
        invites = [self.start_server(number) for number in range(len(self.server_flags))]
        self.run("init", "--server", invites[0])

    def database(self, action: str) -> str:
        command = [str(ROOT / "scripts/postgres"), action, str(self.folder / "postgres")]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=600).stdout.strip()

    def _spawn(self, name: str, command: list[Any], ready: str) -> str:
        """Returns the line that says that it is ready."""
        log = self.folder / f"{name}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                command, env=self.environment | {"PYTHONUNBUFFERED": "1"}, stdout=output, stderr=output
            )
        self.processes[name] = process

        def announcement() -> str | None:
            if process.poll() is not None:
                raise RuntimeError(f"{name} has ended:\n{log.read_text()}")
            return next((line for line in log.read_text().splitlines() if ready in line), None)

        return wait_for(name, announcement)

    def start_node(self, name: str, *flags: str) -> None:
        command = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats"]
        sizes = ["--num-cpus=1", '--resources={"priviot_enclave": 1}', "--object-store-memory=300000000"]
        # Two nodes on one machine would otherwise ask for the same ports.
        ports = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        joining = flags or [f"--address={self.ray_address}"]
        self._spawn(name, [*command, f"--node-ip-address={NODES[name]}", *sizes, *ports, *joining], "Ray runtime started")

    def start_scheduler(self) -> None:
        shard = [str(self.priviot), "shard", *(["--simulator", self.worker] if self.worker else [])]
        command = [sys.executable, "-m", "priviot.cluster", self.folder / "scheduler", "--address", self.ray_address]
        self._spawn("scheduler", [*command, "--command", shlex.join(shard)], "Scheduling")

    def start_server(self, number: int) -> str:
        """Returns its invite."""
        listen, public = f"127.0.0.1:{self.server_ports[number]}", f"127.0.0.1:{self.balancer.server_address[1]}"
        command = [self.priviot, "serve", "--listen", listen]
        flags = ["--advertise", public, "--scheduler", self.folder / "scheduler", *self.server_flags[number]]
        return self._spawn(f"server-{number}", [*command, *flags], "priviot://").split()[-1]

    def kill(self, name: str) -> None:
        kill_tree(self.processes.pop(name))

    def _kill_all(self) -> None:
        for name in list(self.processes):
            self.kill(name)

    def begin(self, *arguments: str | Path) -> subprocess.Popen[str]:
        command = [self.priviot, "--json", *arguments]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=pipe, stderr=pipe, text=True)

    def run(self, *arguments: str | Path) -> Any:
        process = self.begin(*arguments)
        output, errors = process.communicate(timeout=5 * PATIENCE_SECONDS)
        if process.returncode:
            raise RuntimeError(errors)
        return json.loads(output)
