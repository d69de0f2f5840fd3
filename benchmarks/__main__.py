"""Print the table of ratios. Each ``bench_TOPIC.py`` yields rows from its sections."""

import argparse
import importlib
import os
import warnings
from pathlib import Path

# Before numpy loads, and inherited by R: every program gets one thread.
for variable in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
    os.environ[f"{variable}_NUM_THREADS"] = "1"

FOLDER = Path(__file__).parent
TOPICS = sorted(path.stem.removeprefix("bench_") for path in FOLDER.glob("bench_*.py"))
SECTIONS = ("speed", "quality")


def main():
    from benchmarks.harness import as_table

    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(TOPICS)}")
    parser.add_argument("--only", choices=SECTIONS)
    parser.add_argument(
        "--save", action="store_true", help="update the manual's tables"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for topic in options.topics or TOPICS:
        module = importlib.import_module(f"benchmarks.bench_{topic}")
        for section in [options.only] if options.only else SECTIONS:
            if not hasattr(module, section):
                continue
            print(f"\n{topic}: {section}")
            rows = []
            for row in getattr(module, section)():
                rows.append(row)
                line = "{:<72} {:>8} {:<9} {:<3} {}".format(*as_table([row]).iloc[0])
                print(line, flush=True)
            if options.save:
                as_table(rows).to_csv(
                    FOLDER / f"results/{topic}_{section}.csv", index=False
                )


if __name__ == "__main__":
    main()
