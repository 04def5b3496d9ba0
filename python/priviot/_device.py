from collections.abc import Iterable, Mapping

from priviot import _native
from priviot._caller import owner
from priviot._convert import Document, Path, encode, expanded
from priviot._errors import UsageError


class Device:
    """This machine as a sensor. It needs no home, and can read nothing back.

    `key_file` is from `Home.enrol` or `priviot device add`, and `stream` is what `Home.stream` or
    `priviot stream show --json` gives. The file is rewritten before each new epoch is used. Each
    frame has a random salt, so no crash, copy or restore of the file repeats a nonce.
    """

    def __init__(self, key_file: Path, stream: Document) -> None:
        self._sensor = _native.Sensor(expanded(key_file), encode(stream["versions"]))

    def seal(self, reading: Mapping[str, object]) -> bytes:
        """One frame. Its time is now, unless the reading has one with an offset. None and NaN are missing."""
        known = {name: value for name, value in reading.items() if value == value}  # noqa: PLR0124
        return self._sensor.seal(encode(known))


def send(invite: str, frames: Iterable[bytes]) -> int:
    """Stores frames with the invite from `priviot token add`, and returns their number once they are durable."""
    if not invite:
        raise UsageError("usage", "there is no invite", "pass the one from `priviot token add`")
    return owner().ingest(list(frames), invite)
