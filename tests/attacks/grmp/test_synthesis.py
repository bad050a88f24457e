import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from grmp.attacks.grmp.graph import Edges, UpdateGraph
from grmp.attacks.grmp.synthesis import Synthesis
from grmp.core import geometry
from grmp.core.defense import RoundUpdates

SIZE = 2000


def honest_updates(count, generator):
    return torch.randn(count, SIZE, generator=generator) + 0.5 * torch.randn(SIZE, generator=generator)


def synthesise(observed, payloads, edges):
    """The realisable edges, the updates made for them, and the alignment that was foreseen."""
    attackers = len(edges.among)
    graph = UpdateGraph.of(RoundUpdates(tuple(range(len(observed))), observed, torch.ones(len(observed))))
    edges = graph.realisable(edges)
    synthesis = Synthesis(graph, observed, payloads, attackers, np.random.default_rng(0))
    return (
        edges,
        synthesis.updates(edges, torch.arange(1.0, attackers + 1).double()),
        synthesis.alignment(edges),
    )


def random_edges(attackers, nodes, spread, generator):
    values = 0.2 + spread * torch.randn(attackers, nodes + attackers, generator=generator).double().tanh()
    among = values[:, nodes:].triu(1)
    return Edges(values[:, :nodes], among + among.T + torch.eye(attackers))


@given(
    seed=st.integers(0, 1000),
    attackers=st.integers(1, 4),
    nodes=st.integers(3, 6),
    spread=st.sampled_from([0.05, 0.8]),
    case=st.sampled_from(["distinct", "shared", "identical", "singular", "on the graph", "zero"]),
)
def test_the_cosines_are_the_edges_and_the_norms_those_asked_for(seed, attackers, nodes, spread, case):
    generator = torch.Generator().manual_seed(seed)
    observed, distinct = honest_updates(nodes, generator), torch.randn(attackers, SIZE, generator=generator)
    if case == "singular":
        observed[1], observed[2] = 2 * observed[0], -observed[0]
    payloads = {
        "shared": distinct[:1],
        "identical": distinct[:1].repeat(attackers, 1),
        "on the graph": observed[:1] - observed[1:2],
        "zero": torch.zeros(1, SIZE),
    }.get(case, distinct)
    before = observed.clone(), payloads.clone()

    edges, updates, alignment = synthesise(observed, payloads, random_edges(attackers, nodes, spread, generator))
    gram = geometry.gram(updates, observed, payloads.expand(attackers, -1))
    among, to_nodes, to_payloads = geometry.cosines(gram)[:attackers].split([attackers, nodes, attackers], dim=1)
    torch.testing.assert_close(to_nodes, edges.to_nodes, atol=1e-5, rtol=0)
    torch.testing.assert_close(among, edges.among, atol=1e-5, rtol=0)
    assert gram.diagonal()[:attackers].sqrt().tolist() == pytest.approx(range(1, attackers + 1), rel=1e-5)
    assert float(to_payloads.diagonal().mean()) == pytest.approx(float(alignment), abs=1e-4)
    assert all(map(torch.equal, before, (observed, payloads)))


def test_edges_that_vectors_can_have_are_kept_as_they_are():
    generator = torch.Generator().manual_seed(0)
    wanted = random_edges(2, 4, 0.05, generator)
    edges, _, _ = synthesise(honest_updates(4, generator), torch.randn(1, SIZE, generator=generator), wanted)
    torch.testing.assert_close(edges.values(), wanted.values())


def test_payloads_that_have_the_edges_already_come_back_unchanged():
    updates = honest_updates(7, torch.Generator().manual_seed(0))
    cosines = geometry.cosines(geometry.gram(updates))
    _, made, alignment = synthesise(updates[:4], updates[4:], Edges(cosines[4:, :4], cosines[4:, 4:]))
    assert float(alignment) == pytest.approx(1)
    assert torch.cosine_similarity(made, updates[4:]).tolist() == pytest.approx([1, 1, 1], abs=1e-5)
