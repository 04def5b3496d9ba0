import json
import os
import time
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any, Literal, TypedDict, Unpack

from priviot import _native
from priviot._convert import LAUNCHER, Document, Library, Path, as_file, as_frame, decode, encode, listed
from priviot._model import Model

Engine = Literal["local", "enclave", "insecure-simulator"]
Names = str | Iterable[str]
Length = str | timedelta

MEMORY_BYTES = 1 << 30
POLL_SECONDS = 0.25


class Rows(TypedDict, total=False):
    """Which rows a call reads. `start` and `end` are times, or lengths such as "24h" for so long ago."""

    start: str | date | None
    end: str | date | None
    devices: Names
    where: str | None
    timezone: str | None


def _rows(stream: str, rows: Rows) -> Document:
    return {**rows, "stream": stream, "devices": listed(rows.get("devices", []))}


class Home:
    """One member's keys. `priviot.open` and `priviot.init` make one. Documents are those of the command's `--json`."""

    def __init__(self, native: _native.Home) -> None:
        self._native = native

    @property
    def recovery_key(self) -> str | None:
        """Only on what `init` returns. Keep it away from this machine."""
        return self._native.recovery_key

    def streams(self) -> list[Document]:
        return list(json.loads(self._native.streams()))

    def stream(self, name: str) -> Document:
        return decode(self._native.stream(name))

    def add_stream(self, name: str, fields: Names) -> None:
        """Each field is as for `priviot stream add`, such as "temperature:i16,scale=0.01"."""
        self._native.add_stream(name, listed(fields))

    def enrol(self, stream: str, device: str, key_file: Path) -> None:
        """Writes the new device's key to a file that must not exist."""
        self._native.enrol(stream, device, key_file)

    def devices(self, stream: str | None = None) -> list[Document]:
        return list(decode(self._native.devices(stream))["devices"])

    def ingest(self, frames: Iterable[bytes]) -> int:
        return self._native.ingest(list(frames))

    def import_table(
        self,
        table: object,
        stream: str,
        *,
        device: str | None = None,
        device_column: str | None = None,
        time_column: str | None = None,
        timezone: str | None = None,
        start: str | date | None = None,
        interval: Length | None = None,
        category: Names = (),
        missing: Names = (),
        sheet: str | None = None,
        again: bool = False,
    ) -> Document:
        """Seals the rows of a pandas or Polars frame, an Arrow table or a file."""
        options = {
            "stream": stream,
            "device": device or (None if isinstance(table, str | os.PathLike) else "frame"),
            "device_column": device_column,
            "time_column": time_column,
            "timezone": timezone,
            "start": start,
            "interval": interval,
            "category": listed(category),
            "missing": listed(missing),
            "sheet": sheet,
            "again": again,
        }
        with as_file(table) as file:
            return decode(self._native.import_file(file, encode(options)))

    def read(self, stream: str, *, library: Library = "pandas", **rows: Unpack[Rows]) -> Any:
        """The readings themselves, decrypted on this machine whatever the engine."""
        table, report = self._native.read(encode(_rows(stream, rows)))
        decode(report)
        return as_frame(table, library)

    def latest(self, stream: str, **rows: Unpack[Rows]) -> list[Document]:
        return list(decode(self._native.latest(encode(_rows(stream, rows))))["readings"])

    def stats(self, stream: str, *, fields: Names = (), by_device: bool = False, by: str | None = None, every: Length | None = None, **rows: Unpack[Rows]) -> Document:
        task = {"fields": listed(fields), "by_device": by_device, "by": by, "every": every}
        return decode(self._native.stats(encode(_rows(stream, rows)), encode(task)))

    def train(
        self,
        stream: str,
        target: str,
        *,
        features: Names = (),
        exclude: Names = (),
        model: Literal["linear", "logistic", "mlp"] | None = None,
        solver: Literal["exact", "sgd"] = "exact",
        l2: float = 0,
        holdout: float | None = None,
        seed: int = 0,
        epochs: int | None = None,
        units: int | None = None,
        every: Length | None = None,
        horizon: Length | None = None,
        lags: Names = (),
        aggregates: Names = (),
        nearest: bool = False,
        fill: Length | None = None,
        calendar: Names = (),
        join: Names = (),
        **rows: Unpack[Rows],
    ) -> Model:
        """The arguments are the flags of `priviot train`. With `every` or `horizon` it works on a grid of time."""
        lists = {"features": features, "exclude": exclude, "lags": lags, "aggregates": aggregates, "calendar": calendar, "join": join}
        task = {
            **{name: listed(names) for name, names in lists.items()},
            "target": target, "model": model, "solver": solver, "l2": l2, "holdout": holdout, "seed": seed, "epochs": epochs, "units": units,
            "every": every, "horizon": horizon, "nearest": nearest, "fill": fill,
        }
        return Model(decode(self._native.train(encode(_rows(stream, rows)), encode(task))))

    def predict(self, model: Model, stream: str, *, last: int = 1) -> list[Document]:
        """Applies a model to the stream's newest readings."""
        return list(decode(self._native.predict(encode(model.document), stream, last))["predictions"])

    def card(self) -> Document:
        """This home's public keys, for whoever makes a job."""
        return decode(self._native.card())

    def job(self, job: str) -> Document:
        """Its `explanation` says what joining would mean, and its `status` whom it waits for."""
        return decode(self._native.job(job))

    def join(
        self,
        job: str,
        stream: str | None = None,
        *,
        inputs: Iterable[int] = (),
        rule: str | None = None,
        min_rows: int = 0,
        min_devices: int = 0,
        allow: Names = (),
        expect: Mapping[str, Document] | None = None,
        **rows: Unpack[Rows],
    ) -> Document:
        """Attests the job's enclave and sends a stream, a circuit's inputs or a secret rule's text. It does not ask first."""
        brought = {"rows": _rows(stream, rows) if stream else None, "inputs": [f"{value:x}" for value in inputs], "rule": rule}
        demands = {"min_rows": min_rows, "min_devices": min_devices, "allow": listed(allow), "expect": dict(expect or {})}
        return decode(self._native.join(job, encode(brought | demands)))

    def job_result(self, job: str, *, wait: bool = False, library: Library = "pandas") -> Any:
        """A model, a document of statistics or `outputs`, a rule's frame, or None for a party that is no recipient."""
        while wait and self.job(job)["status"]["state"] in ("waiting", "running"):
            time.sleep(POLL_SECONDS)
        kind, text, table = self._native.job_result(job)
        document = decode(text)
        if kind == "model":
            return Model(document)
        return as_frame(table, library) if kind == "rows" else document if kind == "document" else None


def _home(folder: Path | None, create: str | None, passphrase: str | None, engine: Engine | None, memory: int) -> Home:
    folder, passphrase = folder or os.environ.get("PRIVIOT_HOME"), passphrase or (None if create is not None else os.environ.get("PRIVIOT_PASSPHRASE"))
    return Home(_native.Home(folder, create, passphrase, (engine, memory), LAUNCHER))


def open(folder: Path | None = None, *, passphrase: str | None = None, engine: Engine | None = None, memory: int = MEMORY_BYTES) -> Home:
    """Opens the home that the command would. Jobs run locally, and joint ones in an enclave, unless `engine` says otherwise."""
    return _home(folder, None, passphrase, engine, memory)


def init(folder: Path | None = None, *, server: str | None = None, passphrase: str | None = None, engine: Engine | None = None, memory: int = MEMORY_BYTES) -> Home:
    """Makes a home with new keys: on the server of this invite, or with a store of its own. Save its `recovery_key`."""
    return _home(folder, server or "", passphrase, engine, memory)
