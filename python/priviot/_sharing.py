"""Rows for outsiders, who read them by their attributes. `authority` is a folder, by default in the home."""

import os
from typing import Unpack

from priviot._caller import Caller
from priviot._convert import Document, Path, listed, path_or_none
from priviot._errors import UsageError
from priviot._keywords import Names, Rows, chosen_rows


def _folder(authority: Path | None) -> str | None:
    return path_or_none(authority or os.environ.get("PRIVIOT_AUTHORITY"))


class Sharing(Caller):
    def setup_authority(self, *, passphrase: str | None = None, authority: Path | None = None) -> Document:
        """It is locked as the home is. One with a `passphrase` of its own opens by PRIVIOT_AUTHORITY_PASSPHRASE."""
        passphrase = passphrase or os.environ.get("PRIVIOT_AUTHORITY_PASSPHRASE") or None
        return dict(self._ask("set_up_authority", {"authority": _folder(authority), "passphrase": passphrase}))

    def issue_key(
        self,
        name: str,
        key_file: Path,
        *,
        attributes: Names = (),
        policy: str | None = None,
        authority: Path | None = None,
    ) -> Document:
        """Writes a reader's secret key to a file that must not exist."""
        request = {
            "authority": _folder(authority),
            "name": name,
            "terms": {"attributes": listed(attributes), "policy": policy},
            "holder": {"reader": path_or_none(key_file)},
        }
        return dict(self._ask("issue_key", request))

    def issued_keys(self, *, authority: Path | None = None) -> list[Document]:
        return list(self._ask("list_keys", {"authority": _folder(authority)}))

    def revoke_key(self, name: str, *, authority: Path | None = None, yes: bool = False) -> Document:
        """What is shared from now on is closed to that key; what exists already is not."""
        return dict(self._ask("revoke_key", {"authority": _folder(authority), "name": name}, yes=yes))

    def share(
        self,
        stream: str,
        output: Path | None = None,
        *,
        policy: str | None = None,
        reader: str | None = None,
        fields: Names = (),
        authority: Path | None = None,
        **rows: Unpack[Rows],
    ) -> Document:
        """Makes a share, or adds the rows that it lacks: for the keys that meet a `policy`, or for one `reader`."""
        if (policy is None) == (reader is None):
            raise UsageError("usage", "a share is for the keys of a policy, or for one reader", "give policy= or reader=")
        request = {
            "stream": stream,
            "rows": chosen_rows(rows, self.share),
            "fields": listed(fields),
            "readers": {"policy": policy, "only": reader},
            "file": path_or_none(output),
            "authority": _folder(authority),
        }
        return dict(self._ask("share", request))
