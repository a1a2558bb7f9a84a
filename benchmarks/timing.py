import itertools
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

SCHEDREG = str(Path(sysconfig.get_path("scripts")) / "schedreg")

_calls = itertools.count()


def nudge():
    """A factor just above 1 that no earlier call had, so that no cache of results can help."""
    return 1 + next(_calls) * 1e-10


def race(*functions, rounds=9, seconds=0.03):
    """Each function's best seconds a call. They take turns, so that load falls on all alike."""
    counts = []
    for function in functions:
        function(nudge())
        counts.append(max(1, int(seconds / _time(function, 1))))
    times = [[_time(*pair) for pair in zip(functions, counts, strict=True)] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def _time(function, count):
    factors = [nudge() for _ in range(count)]
    start = time.perf_counter()
    for factor in factors:
        function(factor)
    return (time.perf_counter() - start) / count


def process(*command, **options):
    """A function that runs a whole process."""

    def run(_):
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)
        if done.returncode > 1 or b"Traceback" in done.stderr:
            sys.exit(done.stderr.decode())

    return run


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    row(*cells)
    row(*["---"] * len(cells))
