"""Keeps schemathesis from locking itself out, and from reporting what is no fault of the API."""

import os
from typing import Any

import schemathesis


def with_plain_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_plain_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_plain_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def loosen_tuples(schema: Any) -> None:
    if isinstance(schema, dict):
        if "prefixItems" in schema:
            schema["items"] = {"anyOf": schema.pop("prefixItems")}
        for part in schema.values():
            loosen_tuples(part)


def before_call(context: Any, case: Any, kwargs: Any) -> None:
    # To JSON Schema 1.0 is an integer, and it cannot say otherwise. The API's description does.
    case.body = with_plain_integers(case.body)
    # It learns its own token's hash from a reply, and would revoke it.
    if isinstance(case.body, dict) and case.body.get("hash") == os.environ["OWN_TOKEN_HASH"]:
        case.body["hash"] = case.body["hash"][::-1]


def before_load_schema(context: Any, raw_schema: Any) -> None:
    """Schemathesis 4.32 cannot check a reply against `prefixItems`."""
    for methods in raw_schema["paths"].values():
        for operation in methods.values():
            loosen_tuples(operation["responses"])


schemathesis.hook(before_call)
schemathesis.hook(before_load_schema)
