"""Time every aggregation rule beside Flower and ByzFL, on the same input, and print a Markdown table.

The peers live in a folder of their own, so that they bring no second torch. Needs Linux and 16 GB of memory.

    pip install --target PEERS flwr==1.42.0
    pip install --target PEERS --no-deps byzfl==0.0.11
    python scripts/benchmark_rules.py --peers PEERS
"""

import argparse
import ctypes
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module, resources
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
import yaml
from numpy.typing import NDArray

import grmp

Rows = NDArray[np.float32]
Rule = Callable[[Any], Any]
BOUND = 0.5
# Where a peer has a clip bound, both get the same.
SETTINGS: dict[str, dict[str, Any]] = {"norm_clip": {"bound": BOUND}, "centered_clip": {"bound": BOUND}}
# ByzFL's geometric median keeps its default of 3 steps from 0, while ours runs until it has converged.
OTHER_DEFINITION = {"bucketing": "another shuffle", "geometric_median": "3 steps", "caf": "1 power step"}


def load_peers(folder: Path) -> tuple[Any, Any]:
    os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1")
    sys.path.append(str(folder))
    package = sys.modules["byzfl"] = ModuleType("byzfl")  # Its own __init__ needs torchvision.
    package.__path__ = [str(folder / "byzfl")]
    return import_module("flwr.server.strategy.aggregate"), import_module("byzfl.aggregators")


def peer_rules(flower: Any, byzfl: Any, name: str, shape: tuple[int, ...], f: int) -> dict[str, list[Rule]]:
    """Each peer's ways to compute the rule. ByzFL has one for arrays and one for tensors."""
    n, d = shape
    in_flower: dict[str, Rule] = {
        "fedavg": flower.aggregate,
        "median": flower.aggregate_median,
        "trimmed_mean": lambda results: flower.aggregate_trimmed_avg(results, (f + 0.01) / n),
        "krum": lambda results: flower.aggregate_krum(results, f, 0),
        "multi_krum": lambda results: flower.aggregate_krum(results, f, n - f),
        "bulyan": lambda results: flower.aggregate_bulyan(results, f, flower.aggregate_krum, to_keep=0),
    }
    in_byzfl: dict[str, Rule] = {
        "fedavg": byzfl.Average(),
        "median": byzfl.Median(),
        "trimmed_mean": byzfl.TrMean(f),
        "geometric_median": byzfl.GeometricMedian(),
        "krum": byzfl.Krum(f),
        "multi_krum": byzfl.MultiKrum(f),
        "centered_clip": lambda rows: byzfl.CenteredClipping(L=3, tau=BOUND)(rows),
        "norm_clip": lambda rows: byzfl.Average()(byzfl.Clipping(BOUND)(list(rows))),  # It clips in place.
        "arc": lambda rows: byzfl.Median()(byzfl.ARC(f)(rows.clone() if torch.is_tensor(rows) else rows.copy())),
        "caf": byzfl.CAF(f),
        "bucketing": lambda rows: byzfl.Median()(byzfl.Bucketing(2)(rows)),
    }
    if n * (n - f) * d * 4 < 4e9:  # It holds every neighbour of every update at once.
        in_byzfl["nnm"] = lambda rows: byzfl.Median()(byzfl.NNM(f)(rows))
    rules: dict[str, list[Rule]] = {}
    if name in in_flower:
        rules["Flower"] = [lambda rows: in_flower[name]([([row], 1) for row in rows])[0]]
    if name in in_byzfl:
        rules["ByzFL"] = [in_byzfl[name], lambda rows: in_byzfl[name](torch.from_numpy(rows))]
    return rules


def timed(rule: Rule, rows: Rows, limit: float = 0) -> tuple[float, Any]:
    """Seconds and result. A call that is stopped at `limit` seconds has no result."""
    start, result = time.perf_counter(), None
    with suppress(TimeoutError):
        signal.setitimer(signal.ITIMER_REAL, limit)
        result = rule(rows)
        signal.setitimer(signal.ITIMER_REAL, 0)
    return limit if result is None else time.perf_counter() - start, result


def stop(*_: object) -> None:
    raise TimeoutError


def peak_bytes() -> int:
    """The most resident memory since the last call."""
    peak = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]
    Path("/proc/self/clear_refs").write_text("5")
    return int(peak) * 1024


def agrees(ours: Any, theirs: Any) -> bool:
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    # A norm of the difference, since rounding decides Bulyan's near ties in a few coordinates.
    return bool(np.linalg.norm(ours - theirs) <= 1e-2 * np.linalg.norm(ours))


def compare(name: str, keys: set[str], rows: Rows, peers: tuple[Any, Any] | None, limit: float) -> list[str]:
    """One line of the table."""
    n = len(rows)
    f = min(max(2, n // 5), (n - 3) // 4 if name == "bulyan" else n)

    def ours(rows: Rows) -> Any:
        given = {"assumed_attackers": f, "root": rows[0]}
        settings = {key: given[key] for key in keys & given.keys()} | SETTINGS.get(name, {})
        return grmp.aggregate(name, rows, **settings).delta

    # A narrow slice warms everything up, and checks the peers that the limit will stop.
    narrow, probe = rows[:, :256].copy(), rows[:, : rows.shape[1] // 64].copy()
    rules: dict[str, Rule] = {"grmp": ours}
    expected, differing = ours(narrow), set()
    for peer, ways in (peer_rules(*peers, name, rows.shape, f) if peers else {}).items():
        if not all(agrees(expected, way(narrow)) for way in ways):
            differing.add(peer)
        rules[peer] = min(ways, key=lambda way: timed(way, probe)[0]) if len(ways) > 1 else ways[0]

    times: dict[str, list[float]] = {who: [] for who in rules}
    extra, stopped = 0, set()
    for _ in range(3):
        for who in [who for who in rules if sum(times[who]) < 1]:
            ctypes.CDLL(None).malloc_trim(0)  # Reused heap memory would not show in the peak.
            peak_bytes()
            before = peak_bytes()
            seconds, result = timed(rules[who], rows, 0 if who == "grmp" else limit)
            times[who].append(seconds)
            if who == "grmp":
                expected, extra = result, max(extra, peak_bytes() - before)
            elif result is None:
                stopped.add(who)
            elif not agrees(expected, result):
                differing.add(who)

    best = {who: min(seconds) for who, seconds in times.items()}
    cells = [f"{'> ' * (who in stopped)}{best[who]:.3f}" if who in best else "" for who in ("grmp", "Flower", "ByzFL")]
    ratio = agreement = ""
    if rival := min(best.keys() - {"grmp"}, key=best.__getitem__, default=None):
        ratio = f"{'> ' * (rival in stopped)}{best[rival] / best['grmp']:.1f}"
        agreement = OTHER_DEFINITION.get(name, f"NO: {', '.join(sorted(differing))}" if differing else "yes")
    attackers = str(f) if "assumed_attackers" in keys else ""
    return [name, attackers, *cells, ratio, f"{extra / rows.nbytes:.0%}", agreement]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", type=Path, help="the folder that holds flwr and byzfl")
    parser.add_argument("--shapes", nargs="+", default=["6x67000000", "12x4000000", "100x1000000"], metavar="NxD")
    parser.add_argument("--rules", nargs="+", help="default: all that need no model")
    parser.add_argument("--limit", type=float, default=10, help="seconds after which a peer is stopped")
    options = parser.parse_args()
    peers = load_peers(options.peers) if options.peers else None
    signal.signal(signal.SIGALRM, stop)
    files = (resources.files("grmp.conf") / "defense").iterdir()
    nodes = {Path(file.name).stem: yaml.safe_load(file.read_text()) for file in files if file.is_file()}
    names = options.rules or sorted(name for name in nodes if "audit" not in name and name != "learned_trust")

    print(f"Seconds, the best of up to 3 runs, with {torch.get_num_threads()} threads.\n")
    print("| Input | Rule | f | grmp | Flower | ByzFL | Speed-up | Extra memory / input | Results agree |")
    print("|---" * 9 + "|")
    for shape in options.shapes:
        n, d = map(int, shape.split("x"))
        generator = np.random.default_rng(0)
        rows = generator.standard_normal((n, d), dtype=np.float32)
        # Distinct lengths rank the updates clearly, so that rounding and tie-breaks do not decide a choice.
        rows *= np.linspace(1e-3, 2e-3, n, dtype=np.float32)[:, None]
        rows += 1e-3 * generator.standard_normal(d, dtype=np.float32)
        for name in names:
            cells = compare(name, set(nodes[name]), rows, peers, options.limit)
            print("|", " | ".join([f"{n} x {d:,}", *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
