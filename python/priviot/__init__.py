"""Sensor analytics on a cloud that you need not trust.

    home = priviot.open()
    home.import_table(frame, "beds")
    model = home.train("beds", "yield")
"""

from priviot._device import Device, send
from priviot._errors import (
    ConflictError,
    DeniedError,
    InputError,
    NoResultError,
    NotFoundError,
    PriviotError,
    ResultWarning,
    TamperedError,
    TrustError,
    UnavailableError,
    UsageError,
)
from priviot._home import Home, accept_welcome, init, open, open_share, request_membership
from priviot._model import Model, Summary
from priviot._native import __version__
from priviot._queries import Queries

__all__ = [
    "ConflictError",
    "DeniedError",
    "Device",
    "Home",
    "InputError",
    "Model",
    "NoResultError",
    "NotFoundError",
    "PriviotError",
    "Queries",
    "ResultWarning",
    "Summary",
    "TamperedError",
    "TrustError",
    "UnavailableError",
    "UsageError",
    "__version__",
    "accept_welcome",
    "init",
    "open",
    "open_share",
    "request_membership",
    "send",
]
