"""What the audits saw in one round: token heat maps, and the client graph with its trust scores."""

import numpy as np
from matplotlib.figure import Figure

from grmp.records import RoundRecord, Run
from grmp.reporting import style
from grmp.reporting.graph_figure import draw_graph

_MOST_TOKENS = 64


def heat_maps(run: Run) -> Figure | None:
    """The broadcast model beside the least and the most suspect submitted ones, on one server row."""
    records = [record for record in run.records if "heat_maps" in record.defense]
    if not records:
        return None
    record = max(records, key=lambda each: (_shows_poison(each), each.round))
    example, classes = record.defense["heat_maps"], run.summary["data"]["classes"]
    heat = np.array([model["heat"][:_MOST_TOKENS] for model in example["models"]])
    figure = style.new_figure(9.0, 2.9, generated=run.summary["data"]["generated"])
    axes = figure.subplots()
    figure.colorbar(axes.imshow(heat, cmap="Greys", vmin=0, vmax=1, aspect="auto"), label="LayerCAM heat", pad=0.02)
    names = {None: "Broadcast model"} | {
        client.id: f"Client {client.id}, {'poisoned' if client.attacking else 'honest'}" for client in record.clients
    }
    labels = [
        f"{names[each['client']]}\nsays {style.plain(classes[each['predicted']], 24)}" for each in example["models"]
    ]
    axes.set_yticks(range(len(heat)), labels, fontsize=9)
    if example["tokens"]:
        axes.set_xticks(
            range(heat.shape[1]),
            [style.plain(each) for each in example["tokens"][:_MOST_TOKENS]],
            rotation=90,
            fontsize=7,
        )
    else:
        axes.set_xlabel("Token")
    axes.set_title(
        f"Round {record.round}, a server row of class {style.plain(classes[example['label']], 40)}", fontsize=10
    )
    return figure


def trust_graph(run: Run) -> Figure | None:
    """The last round with an attack, else the last."""
    records = [record for record in run.records if "ties" in record.defense.get("structure", {})]
    if not records:
        return None
    record = max(records, key=lambda each: (each.strength > 0, each.round))
    structure = record.defense["structure"]
    clients = [client for client in record.clients if client.id in structure["ids"]]
    labels = [f"{client.id}: {trust:.2f}" for client, trust in zip(clients, structure["trust"], strict=True)]
    figure = style.new_figure(5.0, 3.8, generated=run.summary["data"]["generated"])
    axes = figure.subplots()
    draw_graph(axes, clients, structure["ties"], labels, "Spread of the cosine over layers")
    axes.set_title(f"Clients and their structural trust, round {record.round}", fontsize=10)
    return figure


def _shows_poison(record: RoundRecord) -> bool:
    shown = {model["client"] for model in record.defense["heat_maps"]["models"]}
    return any(client.attacking and client.id in shown for client in record.clients)
