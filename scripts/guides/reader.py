"""Someone who types a guide's commands into a shell, in a folder and on ports of their own."""

import os
import re
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from transcript import LONG_TOKEN, SHORT_TOKEN, Step, shortened

REPOSITORY = Path(__file__).resolve().parents[2]
SHOWN_HOME = "/home/you"
SHOWN_PORTS = ["1883", "5433", "7443", "7700", "9464"]
LOG_LINE = re.compile(r"\S+Z +INFO ")
PATIENCE_SECONDS = 120
# With no output to wait for, a rewrite gives the services this long.
SETTLING_SECONDS = 7
# These change nothing, so they can be repeated until a service has caught up.
READ_ONLY = ("curl ", "priviot query ", "priviot latest ", "priviot device list")


def free_ports() -> dict[str, str]:
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in SHOWN_PORTS]
        return {shown: str(own.getsockname()[1]) for shown, own in zip(SHOWN_PORTS, listeners, strict=True)}


def with_ports(text: str, ports: dict[str, str]) -> str:
    return re.sub(r"(?<=[: ])\d{4,5}\b(?![.-]\d)", lambda port: ports.get(port[0], port[0]), text)


class Reader:
    def __init__(self, folder: Path, rewrites: bool) -> None:
        self.folder = folder
        self.rewrites = rewrites
        self.ports = free_ports()
        self.exports = ""
        self.started: list[subprocess.Popen[bytes]] = []
        # From a token as the guide has it, to this run's shortened one, and from that to the whole.
        self.renewed: dict[str, str] = {}
        self.whole: dict[str, str] = {}
        (folder / "priviot").symlink_to(REPOSITORY)
        (folder / "work").mkdir()

    def leave(self) -> None:
        for process in reversed(self.started):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def follow(self, step: Step) -> Step:
        """Returns the step as it went in this run."""
        command = SHORT_TOKEN.sub(lambda token: self.renewed[token[0]], step.command)
        if command.startswith("export "):
            self.exports += f"{self._typed(command)}\n"
        output = self._start(command, step) if step.keeps_running else self._run(command, step)
        self.renewed.update(zip(SHORT_TOKEN.findall(step.output), SHORT_TOKEN.findall(output), strict=False))
        return Step(command, output, step.figures_vary)

    def _start(self, command: str, step: Step) -> str:
        log = self._spawn(command.removesuffix(" &"))
        if self.rewrites or not step.output:
            time.sleep(SETTLING_SECONDS)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._waits(step, output := self._shown(log), deadline):
            time.sleep(0.1)
        return output

    def _run(self, command: str, step: Step) -> str:
        may_lag = command.startswith(READ_ONLY) and any(process.poll() is None for process in self.started)
        if may_lag and self.rewrites:
            time.sleep(SETTLING_SECONDS)
        deadline = time.monotonic() + (PATIENCE_SECONDS if may_lag else 0)
        while True:
            log = self._spawn(command)
            status = self.started[-1].wait(PATIENCE_SECONDS)
            output = self._shown(log)
            if status != 0 and "error: " not in output:
                output += f"[exit status {status}]\n"
            if not self._waits(step, output, deadline):
                return output
            time.sleep(0.5)

    def _waits(self, step: Step, output: str, deadline: float) -> bool:
        return not self.rewrites and not step.matches(output) and time.monotonic() < deadline

    def _spawn(self, command: str) -> Path:
        log = self.folder / f"{len(self.started)}.log"
        environment = {"HOME": str(self.folder), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        with log.open("wb") as output:
            process = subprocess.Popen(
                ["bash", "-o", "pipefail", "-c", self.exports + self._typed(command)],
                cwd=self.folder / "work",
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.started.append(process)
        return log

    def _typed(self, command: str) -> str:
        return SHORT_TOKEN.sub(lambda token: self.whole[token[0]], with_ports(command, self.ports))

    def _shown(self, log: Path) -> str:
        output = log.read_text().replace(str(self.folder), SHOWN_HOME)
        self.whole.update((shortened(token), token[0]) for token in LONG_TOKEN.finditer(output))
        output = with_ports(LONG_TOKEN.sub(shortened, output), {own: shown for shown, own in self.ports.items()})
        return "".join(f"{line.rstrip()}\n" for line in output.splitlines() if not LOG_LINE.match(line))
