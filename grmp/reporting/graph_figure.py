"""One round's update graph, beside the latent codes from which GRMP decoded the attackers' edges."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from grmp.records import ClientRecord, Run
from grmp.reporting import style

# From a light grey, so that the weakest edge is still seen on white.
EDGE_GREYS = LinearSegmentedColormap.from_list("edges", colormaps["Greys"](np.linspace(0.2, 1, 8)))


def update_graph(run: Run) -> Figure | None:
    """The last round with latent codes, else with an attack, else the last. None without cosines."""
    candidates = [record for record in run.records if record.cosines is not None]
    if not candidates:
        return None
    record = max(candidates, key=lambda each: ("latent" in each.attack, each.strength > 0, each.round))
    latent = record.attack.get("latent")
    figure = style.new_figure(7.4 if latent else 4.6, 3.8, generated=run.summary["data"]["generated"])
    panels = figure.subplots(1, 2 if latent else 1, squeeze=False)[0]
    labels = [str(client.id) for client in record.clients]
    draw_graph(panels[0], record.clients, record.cosines, labels, "Cosine between updates")
    panels[0].set_title(f"Update graph, round {record.round}", fontsize=10)
    if latent:
        _draw_codes(panels[1], latent)
    return figure


def draw_graph(axes: Axes, clients: list[ClientRecord], matrix: Any, labels: list[str], meaning: str) -> None:
    """The clients on a circle, joined by edges whose shade shows `matrix` [n, n]."""
    values = np.array(matrix, dtype=float)
    angles = np.linspace(0, 2 * np.pi, len(clients), endpoint=False)
    places = np.column_stack([np.sin(angles), np.cos(angles)])
    finite = [index for index, client in enumerate(clients) if client.norm is not None]
    if pairs := sorted(combinations(finite, 2), key=lambda pair: values[pair]):
        weights = np.array([values[pair] for pair in pairs])
        edges = LineCollection([places[list(pair)] for pair in pairs], array=weights, cmap=EDGE_GREYS)
        # The scale has some width even if the edges have none, or rounding would look like structure.
        edges.set_clim(weights.min() - 0.02, weights.max() + 0.02)
        edges.set_linewidth(min(2.2, 14 / len(clients)))
        axes.add_collection(edges)
        bar = axes.figure.colorbar(edges, ax=axes, shrink=0.75, ticks=MaxNLocator(5, steps=[1, 2, 5, 10]))
        bar.set_label(meaning, fontsize=9)
        bar.ax.tick_params(labelsize=8)
    size = min(12, 200 / len(clients))
    malicious = np.array([client.malicious for client in clients])
    rejected = np.array([client.accepted is False for client in clients])
    groups: dict[str, tuple[Any, dict[str, Any]]] = {
        "Honest": (~malicious, style.series_style(0, linestyle="")),
        "Attacker": (malicious, style.series_style(1, linestyle="")),
        "Rejected": (rejected, {"marker": "x", "color": "black", "linestyle": ""}),
    }
    for label, (chosen, look) in groups.items():
        if chosen.any():
            axes.plot(*places[chosen].T, label=label, markersize=size, **look)
    for label, (x, y) in zip(labels, places * 1.2, strict=True):
        side = "left" if x > 0.7 else "right" if x < -0.7 else "center"  # A long label grows away from its node.
        axes.text(x, y, label, ha=side, va="center", fontsize=min(9, size + 2))
    axes.set(xlim=(-1.35, 1.35), ylim=(-1.35, 1.35), aspect="equal")
    axes.set_axis_off()
    _legend_below(axes, 0, markerscale=7 / size)


def _draw_codes(axes: Axes, latent: dict[str, list[list[float]]]) -> None:
    codes = np.array(latent["observed"] + latent["attackers"])
    centred = codes - codes.mean(axis=0)
    left, singular, _ = np.linalg.svd(np.pad(centred, [(0, 0), (0, 1)]), full_matrices=False)
    places = (left * singular)[:, :2]
    shares = singular**2 / (np.sum(singular**2) or 1)
    observed, attackers = np.split(places, [len(latent["observed"])])
    for index, (role, own) in enumerate({"Observed nodes": observed, "Attackers": attackers}.items()):
        axes.plot(*own.T, label=f"{role} ({len(own)})", markersize=8, **style.series_style(index, linestyle=""))
    axes.set_xlabel(f"First principal axis ({shares[0]:.0%} of variance)", fontsize=9)
    axes.set_ylabel(f"Second principal axis ({shares[1]:.0%})", fontsize=9)
    axes.set_title(f"Latent codes ({codes.shape[1]} dimensions)", fontsize=10)
    axes.locator_params(nbins=5)
    axes.margins(0.12)
    style.tidy(axes)
    _legend_below(axes, -0.18, markerscale=7 / 8)


def _legend_below(axes: Axes, height: float, markerscale: float) -> None:
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, height), "ncols": 3}
    axes.legend(**place, markerscale=markerscale, frameon=False, fontsize=9, handletextpad=0, columnspacing=1)
