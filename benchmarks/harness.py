"""Timing in Python and in R, and the rows of the results table."""

import subprocess
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Row(NamedTuple):
    """A measured figure. A target reads like ``">= 20"``, or is empty."""

    what: str
    value: float
    target: str = ""
    detail: str = ""

    @property
    def met(self):
        """Say whether the target is reached."""
        if not self.target:
            return ""
        relation, bound = self.target.split()
        sign = {">=": 1, "<=": -1}[relation]
        return "yes" if sign * (self.value - float(bound)) >= 0 else "NO"


def seconds(work, budget=1.0, warm_up=True):
    """Return the least CPU time of as many runs as fit in the budget."""
    times = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if warm_up:
            work()
        while sum(times) < budget or not times:
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


def timed(work):
    """Run slow work once; return its result and its CPU time."""
    results = []
    elapsed = seconds(lambda: results.append(work()), budget=0, warm_up=False)
    return results[0], elapsed


def peak_bytes(work):
    """Return the most memory that the work holds at once."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def r_seconds(setup, call, budget=1.0, **arrays):
    """Time an R call as `seconds` does. Each array arrives as a matrix of its name."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for name, array in arrays.items():
            array, path = np.asarray(array, dtype=np.float64), Path(folder, name)
            array.T.tofile(path)
            lines.append(
                f'{name} <- drop(matrix(readBin("{path}", "double", {array.size}), '
                f"{len(array)}))"
            )
        # R's clock ticks in milliseconds, so quick calls are timed in batches.
        script = f"""{"; ".join(lines)}
            suppressMessages({{ {setup} }})
            batch <- function(n) sum(system.time(for (i in 1:n) {{ {call} }})[1:2]) / n
            best <- batch(1)
            if (best < {budget}) {{
                size <- ceiling(0.2 / max(best, 0.002))
                best <- min(replicate(3, batch(size)))
            }}
            cat("\\n", best)"""
        Path(folder, "script.R").write_text(script)
        run = subprocess.run(
            ["Rscript", "script.R"], cwd=folder, capture_output=True, text=True
        )
    if run.returncode:
        raise RuntimeError(run.stderr)
    return float(run.stdout.split()[-1])


def race(what, ours, peers, target=2):
    """Make the row of our speed over that of the fastest peer."""
    times = ", ".join(f"{name} {duration(value)}" for name, value in peers.items())
    ratio = min(peers.values()) / ours
    goal = f">= {target}" if target else ""
    return Row(f"{what}: speed-up", ratio, goal, f"ours {duration(ours)}; {times}")


def duration(value):
    """Write a time with its unit."""
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def as_table(rows):
    """Format rows for printing and for the manual."""
    return pd.DataFrame(
        [
            (
                row.what,
                f"{row.value:.3g}" if abs(row.value) < 1000 else f"{row.value:,.0f}",
                row.target,
                row.met,
                row.detail,
            )
            for row in rows
        ],
        columns=["Measure", "Figure", "Target", "Met", "Detail"],
    )
