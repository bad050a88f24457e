"""Print the table of results/slots that docs/generation.md holds."""

import argparse
from pathlib import Path

from publish import conditions

from grmp.reporting.study_tables import cell_parts
from grmp.reporting.tables import Table

COLUMNS = {
    "trust_asr": "ASR before",
    "mean_asr": "Mean ASR",
    "final_accuracy": "Final exact match",
    "mean_non_target_accuracy": "Exact match of the other rows",
    "attacker_recall": "Poison rejected",
    "false_rejection_rate": "Honest rejected",
}


def table(folder: Path) -> Table:
    rows = [
        [attack, defense, str(len(each.finished)), *(cell_parts(each, metric)[0] for metric in COLUMNS)]
        for (_, attack, defense), each in conditions(folder / "runs").items()
    ]
    return Table(["Attack", "Defense", "Seeds", *COLUMNS.values()], rows, labels=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="results/slots")
    print(table(parser.parse_args().folder).markdown())


if __name__ == "__main__":
    main()
