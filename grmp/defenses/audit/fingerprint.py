"""How a submitted model's behaviour differs from the broadcast model's, in five numbers.

They name no class, so they mean the same for any target, model and data set. 1 is a large change.
"""

import torch
from torch import Tensor
from torch.nn import functional

from grmp.core.randomness import seeded_globally
from grmp.defenses.audit.probing import Behaviour
from grmp.models.audit import FingerprintAutoencoder

_PAIRS, _CLASSES = 3, 2
SIZE = _PAIRS + _CLASSES


def fingerprint(submitted: Behaviour, broadcast: Behaviour, labels: Tensor, heat_weight: float) -> Tensor:
    """[SIZE]: the worst losses of separation between two classes, and the worst classes' changes of heat."""
    members = functional.one_hot(labels, broadcast.logits.shape[1]).float()  # [rows, classes]
    counts = members.sum(dim=0)
    # The standard error of an AUC by chance, so that a pair of rare classes does not count for much.
    errors = ((1 / counts[:, None] + 1 / counts) / 12).sqrt()
    lost = (separation(broadcast.logits, labels) - separation(submitted.logits, labels)) / errors
    moved = (1 - functional.cosine_similarity(submitted.heat, broadcast.heat)) @ members / counts
    return torch.cat([_largest(lost.triu(1), _PAIRS), heat_weight * _largest(moved, _CLASSES)])


def separation(logits: Tensor, labels: Tensor) -> Tensor:
    """[classes, classes]: how often the difference of two classes' logits ranks a row of each rightly (AUC).

    Honest training on skewed rows mostly shifts whole logits, which moves per-class losses a great deal and
    these ranks not at all. A poison that sends part of one class to another does disturb them.
    """
    members = functional.one_hot(labels, logits.shape[1]).float()
    margins = logits.gather(1, labels[:, None]) - logits[:, labels]  # Row i's own class over row j's.
    right = ((margins + margins.T).sign() + 1) / 2
    return members.T @ right @ members / members.sum(dim=0).outer(members.sum(dim=0))


@torch.enable_grad()
def reconstruction_errors(fingerprints: Tensor, trusted: Tensor, seed: int) -> Tensor:
    """By how much `fingerprints` [k, SIZE] exceed what an autoencoder of the `trusted` ones makes of them.

    Changing less than the others is no offence, so falling short counts for nothing.
    """
    with seeded_globally(seed, "autoencoder"):
        network = FingerprintAutoencoder(SIZE)
    centre = trusted.mean(dim=0)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.03, weight_decay=1e-3, fused=True)
    for _ in range(40):
        optimiser.zero_grad()
        (centre + network(trusted - centre) - trusted).square().mean().backward()
        optimiser.step()
    reconstructions: Tensor = (centre + network(fingerprints - centre).detach()).clamp(*trusted.aminmax(dim=0))
    return (fingerprints - reconstructions).relu().square().sum(dim=1).sqrt()


def _largest(values: Tensor, count: int) -> Tensor:
    """Classes without probe rows give NaN, and count for nothing."""
    return functional.pad(values.flatten().nan_to_num(0), (0, count)).topk(count).values
