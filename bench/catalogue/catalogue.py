"""The time of one more `device add`, with a thousand senders and with a million."""

import itertools
import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

from measure import Home, Results, in_turn

# The home rewrites its file of senders after each thousand, and fewer rounds would hide that cost.
ROUNDS = 1_050


def main() -> None:
    results, numbers = Results(), itertools.count()
    with tempfile.TemporaryDirectory(dir="target") as name:
        folder = Path(name).resolve()
        homes = [Home(folder / "thousand"), Home(folder / "million")]
        for home, senders in zip(homes, [1_000, 1_000_000]):
            home.play_fleet("s", senders, 0, 1)

        def add(home: Home) -> None:
            number = next(numbers)
            home.run("device", "add", f"new-{number}", "--stream", "s", "-o", folder / f"{number}.json")

        few, many = in_turn(*(partial(add, home) for home in homes), rounds=ROUNDS, pause_seconds=0)
        results.row("device add with a thousand senders; a million", f"{few}; {many}")
        results.at_most("mean with a million / with a thousand", statistics.mean(many.seconds) / statistics.mean(few.seconds), 3)
    print(json.dumps(results.targets))


if __name__ == "__main__":
    main()
