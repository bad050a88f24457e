"""Print what the VGAE adds to the simple forecasts of a graph that is not seen, for docs/ablation.md."""

import argparse
from pathlib import Path
from statistics import fmean

from findings import change
from publish import conditions

from grmp.reporting.conditions import Condition
from grmp.reporting.intervals import mean_interval
from grmp.reporting.metric_names import METRICS, Metric
from grmp.reporting.tables import Table

ERROR = Metric("Error of a cosine", percent=False, digits=4)
FORECASTS = {"simple_error": "The last graph, shifted", "last_graph_error": "The last graph"}


def errors(condition: Condition, name: str) -> list[float]:
    """Each seed's mean over the attack rounds."""
    return [fmean(each.attack[name] for each in trial.run.records if each.strength) for trial in condition.finished]


def table(folder: Path) -> Table:
    found = {each.settings["attack.vgae"]: each for each in conditions(folder / "runs").values()}
    whole, plain, asr = found["true"], found["false"], METRICS["mean_asr"]
    own = errors(whole, "forecast_error")
    rows = [["With the VGAE", ERROR.interval(mean_interval(own)), "", asr.interval(whole.estimate("mean_asr")), ""]]
    for name, title in FORECASTS.items():
        other = errors(whole, name)
        excess = mean_interval(a - b for a, b in zip(other, own, strict=True))
        attack = plain.estimate("mean_asr"), change(plain, whole)
        played = map(asr.interval, attack) if name == "simple_error" else ["not run", ""]
        rows.append([title, ERROR.interval(mean_interval(other)), ERROR.interval(excess), *played])
    return Table(["Forecast", ERROR.title, "Change from the VGAE", asr.title, "Change from the VGAE"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="results/late")
    print(table(parser.parse_args().folder).markdown())


if __name__ == "__main__":
    main()
