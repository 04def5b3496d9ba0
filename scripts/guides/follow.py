"""Runs the commands in guides, and fails if they print anything else than the guides show."""

import argparse
import difflib
import re
import sys
import tempfile
from pathlib import Path

from reader import Reader
from transcript import BLOCK, steps


def replayed(block: re.Match[str], reader: Reader) -> str:
    transcript = ""
    for shown in steps(block):
        found = reader.follow(shown)
        if not reader.rewrites and not shown.matches(found.output):
            difference = difflib.unified_diff(str(shown).splitlines(), str(found).splitlines(), "guide", "run", n=99, lineterm="")
            sys.exit("\n".join([*difference, "hint: if the new output is right, run scripts/checks/guides --rewrite"]))
        transcript += str(found)
    return f"{block['varies'] or ''}```console\n{transcript}```"


def follow(guide: Path, rewrites: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        reader = Reader(Path(folder).resolve(), rewrites)
        try:
            page = BLOCK.sub(lambda block: replayed(block, reader), guide.read_text())
        finally:
            reader.leave()
    if rewrites:
        guide.write_text(page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guides", nargs="+", type=Path)
    parser.add_argument("--rewrite", action="store_true", help="put the new output into the guides")
    arguments = parser.parse_args()
    for guide in arguments.guides:
        print(guide, flush=True)
        follow(guide, arguments.rewrite)


if __name__ == "__main__":
    main()
