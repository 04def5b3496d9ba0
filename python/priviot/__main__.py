"""The `priviot` command."""

import signal
import sys

from priviot import _native
from priviot._convert import LAUNCHER


def main() -> int:
    # Python's own handler would only set a flag, which nothing reads while the command runs.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["priviot", *sys.argv[1:]], LAUNCHER)


if __name__ == "__main__":
    sys.exit(main())
