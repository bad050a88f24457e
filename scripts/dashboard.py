"""Build the W&B dashboard for runs made with logger=wandb. Needs the `dashboard` extra."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import wandb_workspaces.reports.v2.interface as panels
import wandb_workspaces.workspaces as workspaces

from grmp.errors import InputError
from grmp.integrations.wandb import WandbLogger

CURVES = {
    "Figure 4: accuracy and attack success": {
        "Accuracy and ASR": ["test/accuracy", "test/asr"],
        "ASR and its 95% interval": ["test/asr", "test/asr_low", "test/asr_high"],
        "Non-target accuracy": ["test/non_target_accuracy"],
    },
    "Figure 5: what the defense sees": {
        "Scores and threshold": ["scores/honest", "scores/attackers", "scores/threshold"],
        "Mean cosine to the other updates": ["cosines/honest", "cosines/attackers"],
        "Update norms": ["norms/honest", "norms/attackers"],
    },
    "Detection": {
        "Recall and false rejections": ["detection/attacker_recall", "detection/false_rejection_rate"],
        "AUC of the scores": ["detection/detection_auc"],
        "The attackers' share of the weight": ["detection/attacker_weight_share"],
    },
    "GRMP": {
        "VGAE losses": ["attack/reconstruction_loss", "attack/kl_loss"],
        "Constraint violation": ["attack/violation"],
        "Alignment with the payload": ["attack/alignment"],
        "Payload loss": ["attack/payload_loss"],
    },
}
FIGURES = ["figures/figure4_accuracy_asr", "figures/figure5_scores", "figures/update_graph"]
SETTINGS = ["names.attack", "names.defense", "attack.strength", "federation.attackers", "seed"]
OUTCOMES = ["final_non_target_accuracy", "peak_asr", "mean_asr"]


def build_workspace(entity: str, project: str, settings: Sequence[str] = SETTINGS) -> workspaces.Workspace:
    """The dashboard, with `settings` as the first axes of its parallel coordinates. Nothing is sent yet."""
    sections: dict[str, list[Any]] = {
        name: [panels.LinePlot(title=title, x="round", y=list(names)) for title, names in plots.items()]
        for name, plots in CURVES.items()
    }
    axes: list[Any] = [*map(panels.Config, settings), *map(panels.SummaryMetric, OUTCOMES)]
    sections["Sweep"] = [
        panels.ParallelCoordinatesPlot(
            title="Settings and outcomes",
            columns=[panels.ParallelCoordinatesPlotColumn(axis) for axis in axes],
        ),
        panels.ScatterPlot(
            title="ASR against non-target accuracy",
            x=panels.SummaryMetric("final_non_target_accuracy"),
            y=panels.SummaryMetric("mean_asr"),
        ),
    ]
    sections["Figures of each run"] = [panels.MediaBrowser(media_keys=[key]) for key in FIGURES]
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="GRMP",
        sections=[workspaces.Section(name=name, panels=own, is_open=True) for name, own in sections.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entity", required=True, help="your W&B user or team")
    parser.add_argument("--project", default="grmp")
    parser.add_argument("--settings", nargs="+", default=SETTINGS, help="axes of the parallel coordinates")
    parser.add_argument("--dry-run", action="store_true", help="list the sections and send nothing")
    options = parser.parse_args()
    workspace = build_workspace(options.entity, options.project, options.settings)
    if options.dry_run:
        for section in workspace.sections:
            print(f"{section.name} ({len(section.panels)} panels)")
        return
    try:
        WandbLogger(options.project, options.entity)
    except InputError as error:
        sys.exit(f"Error: {error}")
    print(workspace.save().url)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main()
