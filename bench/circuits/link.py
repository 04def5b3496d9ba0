"""A proxy on loopback that delays and throttles TLS, and counts its bytes and round trips."""

import queue
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

# Only evidence and a job's document are this long.
EVIDENCE_BYTES_MIN = 4_000


@dataclass
class Trip:
    started: float
    ended: float = 0
    sent: int = 0
    received: int = 0


class Link:
    def __init__(self, server_port: int) -> None:
        self.server_port, self.listener = server_port, socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.round_trip_seconds, self.bits_per_second = 0.0, 1e12
        self.trips: list[Trip] = []
        threading.Thread(target=self.accept, daemon=True).start()

    def after_attestation(self) -> list[Trip]:
        last = max(index for index, trip in enumerate(self.trips) if trip.received >= EVIDENCE_BYTES_MIN)
        return self.trips[last + 1 :]

    def accept(self) -> None:
        while True:
            ends = [self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.server_port))]
            for source, sink in [ends, ends[::-1]]:
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                in_flight: queue.Queue[tuple[float, bytes]] = queue.Queue()
                threading.Thread(target=self.take, args=(source, in_flight, source is ends[0]), daemon=True).start()
                threading.Thread(target=self.give, args=(sink, in_flight), daemon=True).start()

    def take(self, source: socket.socket, in_flight: queue.Queue[tuple[float, bytes]], is_party: bool) -> None:
        free = 0.0
        with suppress(OSError):
            while data := source.recv(1 << 16):
                now = time.perf_counter()
                free = max(free, now) + 8 * len(data) / self.bits_per_second
                due = free + self.round_trip_seconds / 2
                if is_party and (not self.trips or self.trips[-1].received):
                    self.trips.append(Trip(now))
                for trip in self.trips[-1:]:
                    trip.sent += len(data) * is_party
                    trip.received += len(data) * (not is_party)
                    trip.ended = due
                in_flight.put((due, data))
        in_flight.put((0, b""))

    def give(self, sink: socket.socket, in_flight: queue.Queue[tuple[float, bytes]]) -> None:
        with suppress(OSError):
            while (item := in_flight.get())[1]:
                time.sleep(max(0, item[0] - time.perf_counter()))
                sink.sendall(item[1])
            sink.shutdown(socket.SHUT_RDWR)
