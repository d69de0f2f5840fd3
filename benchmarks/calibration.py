"""Run the whole calibration suite, whose cases are in ``tests/calibration``."""

import argparse
import importlib
import sys
import time

from benchmarks.__main__ import FOLDER

KEYS = ["Statistic", "Data", "Measure"]
COLUMNS = [*KEYS, "Figure", "Target", "Met", "Values", "Released"]
SEED = 1000  # pytest uses another


def labels(case):
    measures = "; ".join(measure.name for measure in case.measures)
    return dict(zip(KEYS, [case.name, case.scenario.name, measures], strict=True))


def measure(case, n_draws):
    """Run one case, and return its cells of the table."""
    figures = case.run(n_draws or case.draws, SEED)
    targets = (
        f"{'<=' if each.at_most else '>='} {each.bound}" for each in case.measures
    )
    return {
        "Figure": "; ".join(f"{figure.value:.3f}" for figure in figures),
        "Target": "; ".join(targets),
        "Met": "yes" if all(figure.met for figure in figures) else "NO",
        "Values": "; ".join(f"{figure.n_values:,}" for figure in figures),
    }


def measure_released(case, n_draws):
    """Run one case on an earlier release, which may lack what the case calls."""
    try:
        return {"Released": measure(case, n_draws)["Figure"]}
    except Exception as error:
        return {"Released": type(error).__name__}


def save(topic, cases, case, cells):
    """Update one row of a topic's table, and drop the rows of cases that are gone."""
    import pandas as pd

    path = FOLDER / f"results/calibration_{topic}.csv"
    table = pd.DataFrame([labels(each) for each in cases])
    if path.exists():
        table = table.merge(pd.read_csv(path, dtype=str), how="left", on=KEYS)
    table = table.reindex(columns=COLUMNS).astype(object)
    table.loc[cases.index(case), list(cells)] = list(cells.values())
    table.to_csv(path, index=False)


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.calibration", description=__doc__
    )
    parser.add_argument("topics", nargs="*", help="the TOPIC of each cases_TOPIC.py")
    parser.add_argument("-k", default="", help="run only the cases with this text")
    parser.add_argument("--draws", type=int, help="draw so many studies a case")
    parser.add_argument("--save", action="store_true", help="update the manual's rows")
    parser.add_argument(
        "--released", help="a checkout of the last release, to fill its column"
    )
    options = parser.parse_args()
    if options.released:
        importlib.import_module("tests")  # The cases come from this checkout.
        sys.path.insert(0, options.released)
    from tests.calibration.judges import TOPICS, cases_of

    run = measure_released if options.released else measure
    for topic in options.topics or TOPICS:
        cases = cases_of(topic)
        for case in cases:
            if options.k not in str(case):
                continue
            start = time.process_time()
            cells = run(case, options.draws)
            elapsed = f"{time.process_time() - start:.1f} s"
            print(case, *cells.values(), elapsed, sep=" | ", flush=True)
            if options.save:
                save(topic, cases, case, cells)


if __name__ == "__main__":
    main()
