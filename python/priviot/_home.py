import pathlib
from collections.abc import Iterable
from typing import Literal, Unpack

from priviot import _native
from priviot._alerts import Alerts
from priviot._caller import Caller, Engine, owner, passphrase_or_usual
from priviot._convert import Document, Path, expanded, listed, single
from priviot._custody import Erasure, Members
from priviot._frames import as_file
from priviot._jobs import Jobs
from priviot._keywords import Names, Reading, reading_options
from priviot._queries import Queries
from priviot._sharing import Sharing


class Home(Queries, Members, Erasure, Sharing, Jobs, Alerts):
    """One member's keys. `priviot.open` and `priviot.init` make one.

    Keywords are the command's flags, and dictionaries are what its `--json` prints. Rows are chosen by
    `start`, `end`, `device`, `where` and `timezone`.
    """

    def __init__(self, native: _native.Owner, recovery_key: str | None = None) -> None:
        super().__init__(native)
        self._recovery_key = recovery_key

    def __repr__(self) -> str:
        return f"<priviot.Home in {self._native.folder()}>"

    @property
    def recovery_key(self) -> str | None:
        """Only on what `init` returns. Keep it away from this machine."""
        return self._recovery_key

    def add_stream(self, name: str, fields: Names) -> None:
        """Each field is as for `priviot stream add`, such as "temperature:i16,scale=0.01"."""
        self._ask("add_stream", {"name": single("name", name), "fields": listed(fields)})

    def enrol(self, stream: str, device: str, key_file: Path) -> None:
        """Writes the new device's key to a file that must not exist."""
        named = {"stream": single("stream", stream), "names": {"one": single("device", device)}}
        self._ask("add_devices", {**named, "destination": {"key_file": expanded(key_file)}})

    def ingest(self, frames: Iterable[bytes]) -> int:
        """Stores what `Device.seal` returns, and gives the number of frames."""
        return self._native.ingest(list(frames), None)

    def import_table(
        self,
        table: object,
        stream: str,
        *,
        device: str | None = None,
        cipher: str | None = None,
        tag_bytes: int | None = None,
        rows_per_frame: int | None = None,
        pad_text: bool = False,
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
        options = reading_options(reading, self.import_table)
        target = {"stream": single("stream", stream), "device": single("device", device)}
        request = {**target, "again": again, "on_conflict": on_conflict, "fresh": fresh, "pad_text": pad_text}
        sealing = {"cipher": cipher, "tag_bytes": tag_bytes, "rows_per_frame": rows_per_frame, "dry_run": dry_run}
        with as_file(table, reading) as (file, categories):
            options["category"] += categories
            return dict(self._ask("import_files", {**request, **sealing, "files": [file], "reading": options})["files"][0])

    def imports(self, stream: str | None = None) -> list[Document]:
        """Past imports, with the ids that `undo_import` takes."""
        return list(self._ask("list_imports", {"stream": single("stream", stream)}))


def open(folder: Path | None = None, *, passphrase: str | None = None, engine: Engine | None = None) -> Home:
    """Opens the home that the command would. With no `engine`, jobs run locally, and joint ones in an enclave."""
    native = owner(folder, passphrase, engine)
    native.unlock()
    return Home(native)


def init(
    folder: Path | None = None,
    *,
    server: str | None = None,
    passphrase: str | None = None,
    engine: Engine | None = None,
) -> Home:
    """Makes a home: on the server of this invite, or with a store of its own. Save its `recovery_key`."""
    native = owner(folder, passphrase, engine)
    return Home(native, native.init(server or None))


def request_membership(folder: Path | None = None, *, passphrase: str | None = None) -> Document:
    """Makes the keys of a newcomer's home. Its `request` goes to an admin, who is read its `fingerprint`."""
    request = {"passphrase": passphrase_or_usual(passphrase)}
    return dict(Caller(owner(folder))._ask("request_membership", request))


def accept_welcome(
    welcome: Document, folder: Path | None = None, *, passphrase: str | None = None, engine: Engine | None = None
) -> Home:
    """Enters the catalogue that an admin's `welcome` names, from the home that made the request."""
    home = Home(owner(folder, passphrase, engine))
    home._ask("accept_welcome", {"welcome": welcome})
    return home


def open_share(file: Path, key: Path, *, engine: Engine | None = None) -> Queries:
    """The rows of a share that a reader's key opens, as one stream that is named as the file is, without its suffix."""
    share = Queries(owner(engine=engine))
    share._ask("read_share", {"file": expanded(file), "key": expanded(key), "stream": pathlib.Path(file).stem})
    return share
