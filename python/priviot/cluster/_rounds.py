"""Takes rounds from servers on a Unix socket, and hands their shards to Ray."""

import contextlib
import select
import socketserver
import time
import uuid
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from priviot.cluster import _wire
from priviot.cluster._tasks import Exchange, ShardUnavailable, scan_shard
from priviot.cluster._wire import Kind

# Each node that has an enclave declares how many it runs at once.
RESOURCE = "priviot_enclave"
SHARDS_MAX = 256
_LOOK_UP_SECONDS = 1.0


class Scheduler(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, socket: Path, command: list[str], retries: int, node_wait_seconds: float) -> None:
        self.command = command
        self.node_wait_seconds = node_wait_seconds
        # On this node, so that it outlives the others.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        self.exchange: Any = ray.remote(Exchange).options(
            num_cpus=0, scheduling_strategy=here, max_restarts=-1, max_concurrency=100_000
        ).remote()
        self.task: Any = ray.remote(scan_shard).options(
            num_cpus=0, resources={RESOURCE: 1}, max_retries=retries, retry_exceptions=[ShardUnavailable]
        )
        super().__init__(str(socket), _Round)


class _Round(socketserver.StreamRequestHandler):
    server: Scheduler
    wbufsize = -1

    def handle(self) -> None:
        # A server that hangs up has dropped the job.
        with contextlib.suppress(ConnectionError):
            try:
                self._run(self._orders())
            except (RayError, ShardUnavailable, ValueError) as error:
                cause = error.cause if isinstance(error, RayTaskError) else error
                first_line = str(cause).strip().partition("\n")[0]
                hint = "try again; the operator finds more in Ray's logs, and with `ray status`"
                _wire.write(self.wfile, Kind.FAILED, _wire.failure(f"a shard failed: {first_line}", hint))

    def finish(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().finish()

    def _orders(self) -> list[bytes]:
        orders: list[bytes] = []
        while (message := _wire.read(self.rfile, Kind.ORDER, Kind.END))[0] == Kind.ORDER:
            orders.append(message[1])
            if len(orders) > SHARDS_MAX:
                raise ValueError(f"a round has at most {SHARDS_MAX} shards")
        return orders

    def _run(self, orders: list[bytes]) -> None:
        exchange = self.server.exchange
        round_id = uuid.uuid4().hex
        ray.get(exchange.open.remote(round_id))
        tasks = {self.server.task.remote(self.server.command, order, exchange, round_id) for order in orders}
        try:
            candidate = exchange.next.remote(round_id, None)
            while tasks:
                ready = self._wait([candidate, *tasks])
                if ready == candidate:
                    ticket, evidence = ray.get(candidate)
                    _wire.write(self.wfile, Kind.CANDIDATE, evidence)
                    _, assignment = _wire.read(self.rfile, Kind.ASSIGNMENT)
                    candidate = exchange.next.remote(round_id, (ticket, assignment))
                else:
                    tasks.remove(ready)
                    _wire.write(self.wfile, *ray.get(ready))
            _wire.write(self.wfile, Kind.END)
        finally:
            exchange.close.remote(round_id)
            for task in tasks:
                ray.cancel(task)

    def _wait(self, pending: list[Any]) -> Any:
        """Ray would wait for ever for a node, and does not know of a server that has gone."""
        node_seen = time.monotonic()
        while not (ready := ray.wait(pending, timeout=_LOOK_UP_SECONDS)[0]):
            if select.select([self.connection], [], [], 0)[0]:
                raise ConnectionError("the server hung up")
            if ray.cluster_resources().get(RESOURCE):
                node_seen = time.monotonic()
            elif time.monotonic() - node_seen >= self.server.node_wait_seconds:
                raise ShardUnavailable(f"no node of the cluster has the resource {RESOURCE}")
        return ready[0]
