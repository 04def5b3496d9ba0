import json
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Unpack

from priviot import _native
from priviot._convert import LAUNCHER, Document, Path, decode, encode, expanded, flags, listed
from priviot._frames import Library, as_file, as_frame, check_library
from priviot._keywords import Length, Moment, Names, Reading, Rows, Size, reading_flags, row_flags
from priviot._model import Model

Engine = Literal["local", "enclave", "insecure-simulator"]

POLL_SECONDS = 0.25


class Home:
    """One member's keys. `priviot.open` and `priviot.init` make one.

    Keywords are the command's flags, and dictionaries are what its `--json` prints. Rows are chosen by
    `start`, `end`, `device`, `where` and `timezone`.
    """

    def __init__(self, native: _native.Home) -> None:
        self._native = native

    def __repr__(self) -> str:
        return f"<priviot.Home in {self._native.folder}>"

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
        self._native.enrol(stream, device, expanded(key_file))

    def devices(self, stream: str | None = None) -> list[Document]:
        return list(decode(self._native.devices(stream))["devices"])

    def ingest(self, frames: Iterable[bytes]) -> int:
        """Stores what `Device.seal` returns, and gives the number of frames."""
        return self._native.ingest(list(frames))

    def import_table(
        self,
        table: object,
        stream: str,
        *,
        device: str | None = None,
        cipher: str | None = None,
        tag_bytes: int | None = None,
        rows_per_frame: int | None = None,
        again: bool = False,
        on_conflict: Literal["keep", "replace", "both"] | None = None,
        fresh: bool = False,
        dry_run: bool = False,
        **reading: Unpack[Reading],
    ) -> Document:
        """Seals the rows of a pandas or Polars frame, an Arrow table or a file.

        It takes every flag of `priviot import`, such as `device_column`, `time_column`, `timezone`,
        `category`, `missing` and `skip_bad_rows`.
        """
        words = flags({"stream": stream, "device": device, "again": again, "dry_run": dry_run})
        words += flags({"on_conflict": on_conflict, "fresh": fresh})
        words += reading_flags(reading, self.import_table)
        words += flags({"cipher": cipher, "tag_bytes": tag_bytes, "rows_per_frame": rows_per_frame})
        with as_file(table, reading) as (file, categories):
            return decode(self._native.import_file([*words, *flags({"category": categories}), "--", file]))

    def read(self, stream: str, *, library: Library = "pandas", **rows: Unpack[Rows]) -> Any:
        """The readings themselves, with times in UTC. They are decrypted on this machine whatever the engine."""
        check_library(library)
        table, report = self._native.read([*row_flags(rows, self.read), "--", stream])
        decode(report)
        return as_frame(table, library)

    def latest(self, stream: str, *, device: Names = ()) -> list[Document]:
        """Each device's newest reading."""
        return list(decode(self._native.latest([*flags({"device": device}), "--", stream]))["readings"])

    def stats(
        self,
        stream: str,
        *,
        fields: Names = (),
        by: Names = (),
        every: Length | None = None,
        memory: Size | None = None,
        oblivious: bool = False,
        receipt: Path | None = None,
        **rows: Unpack[Rows],
    ) -> Document:
        """Its `groups` summarise each field. `by` takes "device", a label or a category."""
        words = flags({"fields": fields, "by": by, "every": every}) + _job_flags(memory, oblivious, receipt)
        return decode(self._native.stats([*words, *row_flags(rows, self.stats), "--", stream]))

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
        seed: int = 0,
        epochs: int | None = None,
        units: int | None = None,
        independent: bool = False,
        holdout: float | None = None,
        holdout_by: Literal["time", "sample", "device"] | None = None,
        test: str | None = None,
        every: Length | None = None,
        horizon: Length | None = None,
        lag: Length | Iterable[Length] | Mapping[str, Length | Iterable[Length]] = (),
        aggregate: Names | Mapping[str, str] = (),
        nearest: bool = False,
        fill: Length | None = None,
        calendar: Names = (),
        join: Names = (),
        report: Path | None = None,
        memory: Size | None = None,
        oblivious: bool = False,
        receipt: Path | None = None,
        **rows: Unpack[Rows],
    ) -> Model:
        """Fits a model, as `priviot train` does. With `every` or `horizon` it works on a grid of time."""
        words = [
            *flags({"target": target, "features": features, "exclude": exclude, "independent": independent}),
            *flags({"model": model, "solver": solver, "l2": l2, "seed": seed, "epochs": epochs, "units": units}),
            *flags({"holdout": holdout, "holdout_by": holdout_by, "test": test, "report": report and expanded(report)}),
            *flags({"every": every, "horizon": horizon, "lag": lag, "aggregate": aggregate}),
            *flags({"nearest": nearest, "fill": fill, "calendar": calendar, "join": join}),
            *_job_flags(memory, oblivious, receipt),
        ]
        return Model(decode(self._native.train([*words, *row_flags(rows, self.train), "--", stream])))

    def predict(
        self, model: Model, stream: str, *, last: int = 1, at: Moment | None = None, memory: Size | None = None
    ) -> list[Document]:
        """Applies a model to the stream's newest readings."""
        words = flags({"last": last, "at": at, "memory": memory})
        return list(decode(self._native.predict(encode(model.document), stream, words))["predictions"])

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
        input: int | Iterable[int] = (),
        rule: str | None = None,
        min_rows: int | None = None,
        min_devices: int | None = None,
        allow: Names = (),
        expect: Mapping[str, Document] | None = None,
        **rows: Unpack[Rows],
    ) -> Document:
        """Attests the job's enclave, and sends a stream, a circuit's inputs or a secret rule's text. It asks nothing.

        `expect` has the card that each party must have, by its name. `min_rows` is 10 unless given.
        An `input` needs `allow="unseen-circuit"`, since only the command can check your copy of a circuit.
        """
        words = flags({"stream": stream, "min_rows": min_rows, "min_devices": min_devices, "allow": allow})
        values = [f"{value:x}" for value in (input if isinstance(input, Iterable) else [input])]
        cards = [(name, encode(card)) for name, card in (expect or {}).items()]
        return decode(self._native.join(job, words + row_flags(rows, self.join), values, rule, cards))

    def job_result(self, job: str, *, wait: bool = False, library: Library = "pandas") -> Any:
        """A model, a document of statistics or `outputs`, a rule's frame, or None for a party that is no recipient."""
        check_library(library)
        while wait and self.job(job)["status"]["state"] in ("waiting", "running"):
            time.sleep(POLL_SECONDS)
        kind, text, table = self._native.job_result(job)
        document = decode(text)
        if kind == "model":
            return Model(document)
        return as_frame(table, library) if kind == "rows" else document if kind == "document" else None


def _job_flags(memory: Size | None, oblivious: bool, receipt: Path | None) -> list[str]:
    return flags({"memory": memory, "oblivious": oblivious, "receipt": receipt and expanded(receipt)})


def _home(folder: Path | None, create: str | None, passphrase: str | None, engine: Engine | None) -> Home:
    folder = folder or os.environ.get("PRIVIOT_HOME")
    # A notebook may change its working directory.
    folder = os.path.abspath(expanded(folder)) if folder else None
    passphrase = passphrase or os.environ.get("PRIVIOT_PASSPHRASE") or None
    return Home(_native.Home(folder, create, passphrase, engine, LAUNCHER))


def open(folder: Path | None = None, *, passphrase: str | None = None, engine: Engine | None = None) -> Home:
    """Opens the home that the command would. With no `engine`, jobs run locally, and joint ones in an enclave."""
    return _home(folder, None, passphrase, engine)


def init(
    folder: Path | None = None,
    *,
    server: str | None = None,
    passphrase: str | None = None,
    engine: Engine | None = None,
) -> Home:
    """Makes a home: on the server of this invite, or with a store of its own. Save its `recovery_key`."""
    return _home(folder, server or "", passphrase, engine)
