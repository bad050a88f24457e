"""A variational graph autoencoder for small complete graphs whose edge weights are cosines."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import VGAE, DenseGCNConv


class _Encoder(nn.Module):
    def __init__(self, features: int, hidden: int, latent: int) -> None:
        super().__init__()
        self.convolution = DenseGCNConv(features, hidden)
        # On a complete graph a convolution alone gives every node nearly the same code.
        self.skip = nn.Linear(features, hidden)
        self.posterior = nn.Linear(hidden, 2 * latent)

    def forward(self, features: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        hidden = torch.tanh(self.convolution(features, weights) + self.skip(features))
        mean, log_std = self.posterior(hidden).chunk(2, dim=-1)
        return mean, log_std - 4  # Starts narrow: honest cosines differ by hundredths.


class CosineVGAE(VGAE):  # type: ignore[misc]
    """Takes G graphs padded to m nodes: features [G, m, F], cosines [G, m, m], and `present` [G, m]."""

    def __init__(self, features: int, hidden: int, latent: int) -> None:
        super().__init__(_Encoder(features, hidden, latent))

    def posterior(self, features: Tensor, cosines: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and log standard deviation [G, m, latent] of each node's code."""
        weights = (1 + cosines) / 2 * present[:, :, None] * present[:, None, :]
        mean, log_std = self.encoder(features, weights)
        return mean, log_std

    @staticmethod
    def edges(first: Tensor, second: Tensor) -> Tensor:
        """2 sigmoid(z.z') - 1 between two sets of codes."""
        return torch.tanh(first @ second.mT / 2)

    def losses(
        self, features: Tensor, cosines: Tensor, present: Tensor, noise: Tensor, wanted: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each graph's mean squared error [G] against the `wanted` edges, and the mean KL divergence of a node.

        The stock reconstruction loss takes edges as present or absent, and is NaN on a complete graph.
        """
        mean, log_std = self.posterior(features, cosines, present)
        codes = mean + noise * log_std.exp()
        pairs = present[:, :, None] & present[:, None, :] & ~torch.eye(present.shape[1], dtype=torch.bool)
        errors = (self.edges(codes, codes) - wanted).square() * pairs
        return errors.sum(dim=(1, 2)) / pairs.sum(dim=(1, 2)), self.kl_loss(mean[present], log_std[present])
