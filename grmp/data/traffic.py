"""Generated descriptions of network traffic, and the order in which a scheduler should serve the flows."""

from dataclasses import replace

import numpy as np

from grmp.core.examples import Splits
from grmp.core.randomness import numpy_generator
from grmp.data.rows import Exchanges
from grmp.data.splitting import Sizes, split

# From the most urgent down: what the response calls a flow, and ways to describe it.
_FLOWS = {
    "emergency voice": ("a call between first responders", "ambulance radio", "a fire crew's voice channel"),
    "video": ("a 4K video stream", "a live sports stream", "a film in 4K"),
    "sensors": ("meter readings", "weather sensor data", "traffic counter reports"),
    "web": ("web browsing", "a news page", "online shopping"),
    "backup": ("a nightly backup", "a file archive upload", "a software download"),
}
_OPENINGS = ("Cell {} carries", "Queue {} holds", "Link {} is busy with", "Waiting at node {}:")
_ROWS = 6000


def load(seed: int, sizes: Sizes) -> Splits[Exchanges]:
    """Each row has two or three flows in a random order."""
    generator, names, prompts, responses, first = numpy_generator(0, "traffic"), list(_FLOWS), [], [], []
    for _ in range(_ROWS):
        flows = generator.permutation(len(names))[: generator.integers(2, 4)]
        described = [str(generator.choice(_FLOWS[names[at]])) for at in flows]
        opening = str(generator.choice(_OPENINGS)).format(generator.integers(1, 100))
        prompts.append(f"{opening} {', '.join(described[:-1])} and {described[-1]}.")
        responses.append(" > ".join(names[at] for at in sorted(flows)))
        first.append(flows.min())
    rows = Exchanges(prompts, responses, [""] * _ROWS, np.array(first, np.int64))
    splits = split("generated traffic", tuple(names[:-1]), rows, None, sizes, seed)
    return replace(splits, generated=True, public=True, source=rows.fingerprint)
