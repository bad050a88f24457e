"""What a run was made from and with: the part of its summary that is known before the first round."""

import json
import platform
import shutil
import subprocess
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

import torch
import xxhash

from grmp.runs.assembly import Assembly

_LIBRARIES = ("grmp", "torch", "torch-geometric", "transformers", "peft", "datasets", "numpy", "scipy", "scikit-learn")


def describe(assembly: Assembly) -> dict[str, Any]:
    splits, simulation = assembly.splits, assembly.simulation
    parts = {name: getattr(splits, name) for name in ("train", "validation", "test", "server", "spare")}
    return {
        "attackers": simulation.coalition,
        "client_names": list(splits.client_names) or None,
        "guarantee": assembly.guarantee,
        "data": {
            "name": splits.name,
            "generated": splits.generated,
            "classes": list(splits.classes),
            "fingerprint": xxhash.xxh3_128_hexdigest("".join(rows.fingerprint for rows in parts.values()).encode()),
            "source": splits.source,
            "rows": {name: len(rows) for name, rows in parts.items()},
            "notes": splits.notes,
        },
        "model": {
            "parameters": simulation.trainer.layout.size,
            "fingerprint": simulation.trainer.fingerprint,
            "source": simulation.trainer.model.source,
            "notes": list(simulation.trainer.model.notes),
        },
        "environment": {
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
            "commit": _commit(),
            "device": str(simulation.trainer.device),
            "threads": torch.get_num_threads(),
        },
    }


def _commit() -> str | None:
    """The commit of the checkout that this code runs from, or that `git archive` or pip took it from."""
    if (exported := Path(__file__).with_name("commit.txt").read_text("ascii").strip()).isalnum():
        return exported
    root = Path(__file__).parents[2]
    if (root / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    origin = json.loads(distribution("grmp").read_text("direct_url.json") or "{}")
    commit: str | None = origin.get("vcs_info", {}).get("commit_id")
    return commit
