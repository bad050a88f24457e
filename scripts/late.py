"""Print what the VGAE adds to the simple forecasts of a graph that is not seen, for docs/ablation.md."""

import argparse
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import numpy as np
from findings import change
from numpy.typing import NDArray
from publish import conditions

from grmp.records import RoundRecord, Run
from grmp.reporting.intervals import mean_interval
from grmp.reporting.metric_names import METRICS, Metric
from grmp.reporting.tables import Cell, Table

ERROR, ASR = Metric("Error of a cosine", percent=False, digits=4), METRICS["mean_asr"]


def recorded(run: Run, name: str) -> float:
    """The mean over the attack rounds, each of which records the errors for the round before."""
    return fmean(each.attack[name] for each in run.records if each.strength)


def honest_edges(record: RoundRecord) -> NDArray[np.float64]:
    honest = np.flatnonzero([not client.malicious for client in record.clients])
    return np.array(record.cosines, float)[np.ix_(honest, honest)][np.triu_indices(len(honest), 1)]


def with_true_shift(run: Run) -> float:
    """The same rounds' error, had the attackers known how far the mean cosine would move."""
    misses = [np.std(now - before) for before, now in pairwise(map(honest_edges, run.records))]
    return fmean(miss for miss, record in zip(misses, run.records[2:], strict=False) if record.strength)


def table(folder: Path) -> Table:
    found = {each.settings["attack.vgae"]: each for each in conditions(folder / "runs").values()}
    whole, plain = found["true"], found["false"]
    runs = [trial.run for trial in whole.finished]
    own = [recorded(run, "forecast_error") for run in runs]

    def row(title: str, errors: list[float], asr: str = "", gain: str = "") -> list[Cell]:
        excess = "" if errors is own else ERROR.interval(mean_interval(np.subtract(errors, own)))
        return [title, ERROR.interval(mean_interval(errors)), excess, asr, gain]

    simple = ASR.interval(mean_interval(plain.values("mean_asr"))), ASR.interval(change(plain, whole))
    rows = [
        row("The VGAE's", own, ASR.interval(mean_interval(whole.values("mean_asr")))),
        row("The last graph, shifted", [recorded(run, "simple_error") for run in runs], *simple),
        row("The last graph", [recorded(run, "last_graph_error") for run in runs]),
        row("The last graph, with the true shift", list(map(with_true_shift, runs))),
    ]
    return Table(["Forecast", ERROR.title, "Change from the VGAE's", ASR.title, "Change in ASR"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="results/late")
    print(table(parser.parse_args().folder).markdown())


if __name__ == "__main__":
    main()
