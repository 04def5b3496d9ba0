"""The messages between a server, the scheduler and a shard's host. docs/reference/protocol.md lists them."""

import enum
import json
import struct
from io import BufferedIOBase
from typing import IO

Stream = IO[bytes] | BufferedIOBase
PAYLOAD_BYTES_MAX = 257 << 20
_HEAD = struct.Struct("<BI")


class Kind(enum.IntEnum):
    END = 9
    FAILED = 11
    ORDER = 17
    CANDIDATE = 18
    ASSIGNMENT = 19
    PARTIAL = 20


def write(stream: Stream, kind: Kind, payload: bytes = b"") -> None:
    stream.write(_HEAD.pack(kind, len(payload)))
    stream.write(payload)
    stream.flush()


def read(stream: Stream, *expected: Kind) -> tuple[Kind, bytes]:
    kind, length = _HEAD.unpack(_exactly(stream, _HEAD.size))
    if kind not in expected or length > PAYLOAD_BYTES_MAX:
        raise ValueError("a message does not fit the protocol; use one version of priviot throughout")
    return Kind(kind), _exactly(stream, length)


def failure(cause: str, hint: str) -> bytes:
    return json.dumps({"code": "unavailable", "cause": cause, "hint": hint}).encode()


def _exactly(stream: Stream, length: int) -> bytes:
    content = stream.read(length)
    if len(content) < length:
        raise ConnectionError("the other side hung up")
    return content
