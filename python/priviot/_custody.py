"""Who holds keys, and what is erased. What cannot be undone says what it would do, until it gets `yes=True`."""

from typing import Literal

from priviot._caller import Caller
from priviot._convert import Document, listed
from priviot._keywords import Length, Moment, Names


class Members(Caller):
    def members(self) -> list[Document]:
        """Present and former ones, with their roles."""
        return list(self._ask("list_members", {}))

    def add_member(
        self, name: str, request: Document, role: Literal["admin", "enroller", "analyst"], *, stream: Names = ()
    ) -> Document:
        """Admits the home that made a `request`. Its `welcome` goes back to that home. An analyst reads each `stream`."""
        request = request.get("request", request)  # All that `request_membership` returned will do.
        return dict(self._ask("add_member", {"name": name, "request": request, "role": role, "streams": listed(stream)}))

    def remove_members(self, names: Names, *, keep: Names = (), yes: bool = False) -> Document:
        """Replaces every key that they had, and revokes the tokens that they issued.

        `keep` vouches for a member whom they let in, or for the id of a token.
        """
        return dict(self._ask("remove_members", {"names": listed(names), "keep": listed(keep)}, yes=yes))


class Erasure(Caller):
    def _erase(self, what: object, yes: bool) -> list[Document]:
        return list(self._ask("erase", what, yes=yes)["erased"])

    def erase_device(
        self, name: str, *, stream: str | None = None, before: Moment | None = None, yes: bool = False
    ) -> list[Document]:
        """All of its frames and keys, or those `before` a time or older than a length such as "90d"."""
        return self._erase({"device": {"name": name, "stream": stream, "before": before}}, yes)

    def delete_stream(self, name: str, *, yes: bool = False) -> list[Document]:
        return self._erase({"stream": name}, yes)

    def undo_import(self, id: str, *, yes: bool = False) -> list[Document]:
        """`id` is from `imports`."""
        return self._erase({"import": id}, yes)

    def set_retention(self, stream: str, keep: Length | None) -> Document:
        """None keeps readings for ever. Nothing is erased until `expire` runs."""
        return dict(self._ask("set_retention", {"name": stream, "keep": "off" if keep is None else keep}))

    def expire(self, *, yes: bool = False) -> list[Document]:
        """Erases what has outlived its stream's retention."""
        return self._erase("expired", yes)
