import numpy as np
import pytest
import torch
from tiny import save_tiny_model, tiny_trainer, uneven_rows

from grmp.core.learner import Job
from grmp.training.workers import Workers


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("fast", [True, False])
def test_an_update_depends_on_its_job_alone(tiny_model, two_threads, fast):
    trainer = tiny_trainer(tiny_model, parallel=3, fast=fast)
    weights, jobs = trainer.initial_weights(), [Job(uneven_rows(10 + seed, seed), seed) for seed in range(3)]
    state = torch.get_rng_state()
    together = trainer.train(weights, jobs)
    assert torch.equal(together, trainer.train(weights, jobs[::-1]).flip(0))
    assert torch.equal(together[1], trainer.train(weights, jobs[1:2])[0])
    assert not torch.equal(together[1], trainer.train(weights, [Job(jobs[1].rows, seed=9)])[0])
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == 2


def test_buffers_are_unchanged_and_outside_the_updates(tiny_model):
    trainer = tiny_trainer(tiny_model, fast=False)
    module = trainer.network.module
    before = {name: each.clone() for name, each in module.named_buffers()}
    assert any(each.dtype == torch.int64 for each in before.values())
    update = trainer.train(trainer.initial_weights(), [Job(uneven_rows(), 0)])
    assert update.shape == (1, sum(each.numel() for each in module.parameters()))
    assert all(torch.equal(each, before[name]) for name, each in module.named_buffers())


def test_frozen_coordinates_do_not_move(tiny_model):
    trainer = tiny_trainer(tiny_model)
    frozen = torch.arange(trainer.layout.size) % 3 == 0
    update = trainer.train(trainer.initial_weights(), [Job(uneven_rows(), 0, frozen)])[0]
    assert not update[frozen].any()
    assert update[~frozen].any()


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_bf16_gives_nearly_the_same_update(family, tmp_path):
    trainers = [tiny_trainer(save_tiny_model(tmp_path, family), bf16=bf16) for bf16 in (False, True)]
    exact, rounded = (each.train(each.initial_weights(), [Job(uneven_rows(), 0)])[0] for each in trainers)
    assert not torch.equal(exact, rounded)
    assert torch.cosine_similarity(exact, rounded, dim=0) > 0.95


def test_each_epoch_sees_each_row_once(tiny_model):
    recipe = tiny_trainer(tiny_model).recipe
    batches = list(recipe.batches(20, seed=0))
    assert [len(batch) for batch in batches] == [8, 8, 4] * 2
    assert len(batches) == recipe.steps_on(20)
    assert np.bincount(np.concatenate(batches)).tolist() == [2] * 20


def test_one_jobs_error_ends_the_others(two_threads):
    workers = Workers(2)

    def job(fails):
        while not fails:
            workers.stop_if_abandoned()
        raise KeyError("the job's own")

    with pytest.raises(KeyError, match="own"):
        workers.map(job, [False, True])
    assert workers.map(abs, [-1, -2]) == [1, 2]


def test_long_texts_are_cut_and_counted_and_special_tokens_stay_text(tiny_model):
    tokeniser = tiny_trainer(tiny_model, max_tokens=6).model.tokeniser
    texts = ["the " * 4, "the " * 5, "[PAD]"]
    fits, cut, literal = tokeniser(texts)
    assert fits.tolist() == cut.tolist()
    assert tokeniser.count_truncated(texts) == 1
    assert tokeniser.tokenizer.pad_token_id not in literal


@pytest.mark.parametrize("fast", [True, False])
def test_input_embeddings_can_be_read_and_replaced(tiny_model, fast):
    trainer, rows = tiny_trainer(tiny_model, fast=fast), uneven_rows(6)
    weights, ids = trainer.initial_weights(), np.concatenate(trainer.encode(rows))
    table = trainer.layout.split(weights)[name := "bert.embeddings.word_embeddings.weight"]
    trace = trainer.trace(
        weights, rows, "embeddings", lambda logits, batch: len(batch) * trainer.model.loss(logits, batch)
    )
    assert torch.equal(trace.vectors, table[ids])
    by_token = torch.zeros_like(table).index_add(0, torch.from_numpy(ids), trace.gradients / len(rows))
    torch.testing.assert_close(by_token, trainer.layout.split(trainer.gradient(weights, rows))[name])

    replaced = trainer.predict(weights, rows, embeddings=-trace.vectors)
    table.neg_()
    torch.testing.assert_close(replaced, trainer.predict(weights, rows))
    assert not torch.allclose(replaced, trace.outputs, atol=1e-3)


def test_a_pull_keeps_the_update_short(tiny_model):
    trainer = tiny_trainer(tiny_model)
    free, held = trainer.train(trainer.initial_weights(), [Job(uneven_rows(), 0, pull=pull) for pull in (0, 100)])
    assert held.norm() < free.norm() / 2


@pytest.mark.parametrize("seed", range(3))
def test_imitation_falls_back_to_the_clients_rate_when_a_faster_pass_diverges(tiny_model, monkeypatch, seed):
    trainer, rows = tiny_trainer(tiny_model), uneven_rows(200, seed)
    weights = trainer.initial_weights()
    wanted = trainer.predict(weights + trainer.train(weights, [Job(rows, seed)])[0], rows)
    wanted = 3 * (wanted - wanted.mean(dim=0)) / wanted.std(dim=0)

    def at_most(pace):
        monkeypatch.setattr("grmp.training.trainer._PACE", 1e9)
        monkeypatch.setattr("grmp.training.trainer._MOST_PACE", pace)
        return trainer.imitate(weights, rows, wanted)

    assert torch.equal(at_most(1000.0), at_most(1.0))
