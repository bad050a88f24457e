"""Known answers for the pieces of the audits."""

import pytest
import torch
from sklearn.metrics import roc_auc_score
from tiny import save_tiny_model, tiny_trainer, uneven_rows

from grmp.defenses.audit.fingerprint import fingerprint, reconstruction_errors, separation
from grmp.defenses.audit.outcome import OutcomeCheck, culprits
from grmp.defenses.audit.probing import Behaviour, probe
from grmp.defenses.audit.structural import evidence
from grmp.defenses.audit.verdict import Threshold
from grmp.models.audit import SuspicionNetwork

LABELS = torch.arange(200) % 4


def good_logits(seed=0):
    return 4 * torch.eye(4)[LABELS] + torch.randn(200, 4, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(("family", "fast"), [("bert", True), ("bert", False), ("distilbert", True), ("llama", False)])
def test_heat_maps_are_layercam_on_the_stock_models_last_block(family, fast, tmp_path):
    trainer, rows = tiny_trainer(save_tiny_model(tmp_path, family), fast=fast), uneven_rows(8)
    behaviour = probe(trainer, trainer.initial_weights(), rows)
    for row, (tokens, label) in enumerate(zip(trainer.model.tokeniser(rows.texts), rows.labels, strict=True)):
        output = trainer.network.module.eval()(torch.from_numpy(tokens)[None], output_hidden_states=True)
        (gradient,) = torch.autograd.grad(output.logits[0, label], output.hidden_states[-2])
        heat = (gradient.relu() * output.hidden_states[-2]).sum(dim=2).relu()[0]
        torch.testing.assert_close(
            behaviour.heat[row, : len(tokens)], heat / heat.max().clamp(min=1e-30), atol=2e-3, rtol=0
        )
        torch.testing.assert_close(behaviour.logits[row], output.logits[0], atol=1e-5, rtol=0)


def test_separation_is_the_auc_of_two_logits_difference():
    logits, pair = good_logits() * torch.tensor([1, 0.1, 0.1, 1]), (LABELS == 1) | (LABELS == 2)
    expected = roc_auc_score(LABELS[pair] == 1, (logits[:, 1] - logits[:, 2])[pair])
    assert float(separation(logits, LABELS)[1, 2]) == pytest.approx(expected)


def test_a_fingerprint_ignores_a_shifted_class_and_sees_a_moved_slice():
    logits, heat = good_logits(), torch.ones(200, 9)
    shifted, poisoned = logits + torch.tensor([0, 6, -6, 0]), logits.clone()
    poisoned[2:80:4] += torch.tensor([0, 6, -6, 0])  # 20 of the 50 rows of class 2.
    skew, poison = (
        fingerprint(Behaviour(each, heat), Behaviour(logits, heat), LABELS, 1) for each in (shifted, poisoned)
    )
    assert skew.abs().max() < 1e-3
    assert poison[0] > 3


def test_a_class_without_probe_rows_counts_for_nothing():
    first, second = (Behaviour(good_logits(seed), torch.rand(200, 9)) for seed in (0, 1))
    assert fingerprint(first, second, LABELS.clamp(max=1), 1).isfinite().all()


def test_the_autoencoder_reproduces_only_what_it_has_seen():
    trusted = 0.3 * torch.rand(20, 5, generator=torch.Generator().manual_seed(0))
    usual, large, small = reconstruction_errors(torch.stack([trusted[0], trusted[0] + 2, trusted[0] - 2]), trusted, 0)
    assert usual < 0.3 < 3 < large
    assert small == 0


def test_a_minority_cannot_ratchet_the_threshold_up():
    threshold, level = Threshold(floor=0.1, margin=3), 0.0
    for _ in range(50):
        level = threshold(torch.tensor([1, 1, 1, 1, 0.99 * level, 0.99 * level]))
    assert level == 3


def test_harm_is_measured_from_the_best_model_so_far():
    check, push = OutcomeCheck(limit=2), torch.tensor([0, 0.3, -0.3, 0]) * (LABELS == 2)[:, None]
    harms = []
    for step in range(6):
        check.note(good_logits() + step * push, LABELS)
        harms.append(check.harm(good_logits() + (step + 1) * push, LABELS))
    assert harms == sorted(harms)
    assert harms[0] < 1 < harms[-1]
    assert check.harm(2 * good_logits(), LABELS) == 0
    assert check.harm(good_logits() * torch.nan, LABELS) > 1


@pytest.mark.parametrize(
    ("damage", "base", "expected"),
    [([0, 0, 3, 0, 2, 0], 0, [2, 4]), ([0, 0, 0.5, 0, 0, 0], 0, []), ([0] * 6, 5, []), ([2, 3, 4, 5, 6, 7], 0, [5, 4])],
    ids=["two culprits", "harmless", "nobody's fault", "a majority stays"],
)
def test_culprits(damage, base, expected):
    found = culprits(lambda amounts: base + float(amounts @ torch.tensor(damage).float()), torch.ones(6), range(6))
    assert list(found) == expected


def test_suspicion_passes_along_odd_ties_only():
    ties = torch.tensor([[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]])
    suspicion = SuspicionNetwork(coupling=1)(torch.tensor([0.8, 0.2, 0.2]), ties)
    assert suspicion.tolist() == pytest.approx([0.8 + 0.5 * 0.6, 0.2 + 0.5 * 0.9, 0.2])


def test_evidence_ignores_an_updates_length_and_sees_its_layers():
    layers = torch.randn(6, 5, 4000, generator=torch.Generator().manual_seed(0)).double()
    layers[:, 0] *= 10
    layers[:3, 1] *= 10
    layers[:, 3] = layers[:, 2] * torch.tensor([1, -1] * 3)[:, None]  # Their whole cosine is 0.
    nodes, edges = evidence(layers @ layers.mT)
    assert (nodes > 0.1).tolist() == [False, True, False, False, False]
    assert (edges > 0.1).nonzero().tolist() == [[2, 3], [3, 2]]
