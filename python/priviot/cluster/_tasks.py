"""What runs on Ray: one task for each scan of a shard, and an actor through which they reach the merger."""

import asyncio
import json
import subprocess
from typing import Any

import ray

from priviot.cluster import _wire
from priviot.cluster._wire import Kind


class ShardUnavailable(Exception):
    """A worker, its host or the store failed, so another attempt may do better."""


class Exchange:
    """Holds each shard's evidence until the merger of its round has answered."""

    def __init__(self) -> None:
        self._rounds: dict[str, asyncio.Queue[tuple[str, bytes] | None]] = {}
        self._answers: dict[str, asyncio.Future[bytes]] = {}

    async def open(self, round_id: str) -> None:
        self._rounds[round_id] = asyncio.Queue()

    async def close(self, round_id: str) -> None:
        self._rounds.pop(round_id).put_nowait(None)
        for ticket, answer in self._answers.items():
            if ticket.startswith(round_id) and not answer.done():
                answer.set_exception(LookupError("the round is over"))

    async def ask(self, round_id: str, candidate: bytes) -> bytes:
        answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        ticket = f"{round_id} {id(answer)}"
        self._rounds[round_id].put_nowait((ticket, candidate))
        self._answers[ticket] = answer
        try:
            return await answer
        finally:
            del self._answers[ticket]

    async def next(self, round_id: str, answered: tuple[str, bytes] | None) -> tuple[str, bytes] | None:
        """Delivers the last assignment, and waits for a further candidate."""
        if answered and (answer := self._answers.get(answered[0])) and not answer.done():
            answer.set_result(answered[1])
        waiting = self._rounds.get(round_id)
        return await waiting.get() if waiting else None


def scan_shard(command: list[str], order: bytes, exchange: Any, round_id: str) -> tuple[Kind, bytes]:
    """Returns a partial result, or a failure that no retry would mend."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        assert host.stdin and host.stdout
        try:
            _wire.write(host.stdin, Kind.ORDER, order)
            kind, message = _wire.read(host.stdout, Kind.CANDIDATE, Kind.FAILED)
            if kind == Kind.CANDIDATE:
                _wire.write(host.stdin, Kind.ASSIGNMENT, ray.get(exchange.ask.remote(round_id, message)))
                kind, message = _wire.read(host.stdout, Kind.PARTIAL, Kind.FAILED)
        except ConnectionError:
            raise ShardUnavailable(f"its host ended early, with status {host.wait()}") from None
        except BaseException:
            # Its worker ends when its stream does.
            host.kill()
            raise
    if kind == Kind.FAILED and (error := json.loads(message))["code"] == "unavailable":
        raise ShardUnavailable(error["cause"])
    return kind, message
