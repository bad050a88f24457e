import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from tiny import NO_DROPOUT, save_tiny_model, tiny_trainer, uneven_rows

from grmp.core.learner import Job
from grmp.data.rows import Rows
from grmp.tasks.text.adapters import Lora
from grmp.training import caching
from grmp.training.cache import MemoryCache, UpdateCache


def train(trainer, rows=None, seed=0, shift=0.0):
    """The update, and whether it took any training."""
    steps = []
    trainer.on_step = lambda: steps.append(1)
    return trainer.train(trainer.initial_weights() + shift, [Job(rows or uneven_rows(), seed)]), bool(steps)


def test_a_hit_is_the_same_bits_without_training(tiny_model, tmp_path):
    plain, _ = train(tiny_trainer(tiny_model))
    for expect_training in (True, False):
        update, trained = train(tiny_trainer(tiny_model, cache=UpdateCache(tmp_path, 1)))
        assert trained == expect_training
        assert torch.equal(update, plain)


def test_whatever_changes_the_update_changes_the_key(tiny_model, tmp_path, monkeypatch):
    cache, rows = UpdateCache(tmp_path, 1), uneven_rows()
    settings = [
        {},
        {"epochs": 1},
        {"batch_size": 7},
        {"learning_rate": 2e-3},
        {"clip_norm": 0.1},
        {"proximal": 1.0},
        {"bf16": True},
        {"fast": False},
        {"max_tokens": 9},
        {"lora": Lora(2, 4, None)},
        {"lora": Lora(2, 8, None)},
    ]
    assert all(train(tiny_trainer(tiny_model, cache=cache, **each))[1] for each in settings)
    assert train(tiny_trainer(save_tiny_model(tmp_path / "other", **NO_DROPOUT), cache=cache))[1]

    trainer = tiny_trainer(tiny_model, cache=cache)
    assert not train(trainer)[1]
    assert train(trainer, seed=1)[1]
    assert train(trainer, shift=1e-6)[1]
    assert train(trainer, Rows(rows.texts, (rows.labels + 1) % 4))[1]
    assert train(trainer, Rows(rows.texts[::-1], rows.labels))[1]

    other_body = tiny_trainer(tiny_model, cache=cache, lora=Lora(2, 4, None))
    other_body.network.module.base_model.embeddings.LayerNorm.bias += 1
    assert train(other_body)[1]
    monkeypatch.setattr(caching, "environment", lambda device: ["another version of the code"])
    assert train(tiny_trainer(tiny_model, cache=cache))[1]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-3], lambda data: data[:-1] + b"\x01"])
def test_a_damaged_entry_is_a_miss(tmp_path, damage):
    cache = UpdateCache(tmp_path, 1)
    cache.put("key", torch.ones(10))
    (entry,) = tmp_path.rglob("key*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.get("key") is None


def test_the_least_recently_used_go_first_and_other_files_stay(tmp_path):
    cache = UpdateCache(tmp_path, max_gb=1300e-9)
    for age, key in enumerate("abc"):
        cache.write(key, bytes(400))
        os.utime(tmp_path / "updates" / f"{key}.update", (age, age))
    (tmp_path / "updates" / "notes.txt").write_text("mine")
    cache.read("a")
    cache.write("d", bytes(400))
    cache.write("too large", bytes(4000))
    assert sorted(path.stem for path in (tmp_path / "updates").glob("*.*")) == ["a", "c", "d", "notes"]


def test_parallel_writers_and_evictions_never_give_a_wrong_entry(tmp_path):
    def churn(worker):
        cache, hits = UpdateCache(tmp_path, max_gb=2e-5), 0
        for turn in range(100):
            value = (worker + turn) % 7
            cache.put(str(value), torch.full((1000,), float(value)))
            if (found := cache.get(str(value))) is not None:
                assert torch.equal(found, torch.full((1000,), float(value)))
                hits += 1
        return hits

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(churn, range(4))) > 0


def test_a_folder_that_cannot_be_written_only_costs_time(tiny_model, tmp_path):
    (tmp_path / "file").touch()
    update, _ = train(tiny_trainer(tiny_model, cache=UpdateCache(tmp_path / "file", 1)))
    assert torch.equal(update, train(tiny_trainer(tiny_model))[0])


def test_only_the_owner_can_read_the_cache(tmp_path):
    (tmp_path / "updates").mkdir(0o755)
    UpdateCache(tmp_path, 1).put("key", torch.ones(10))
    assert [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077] == []


def test_the_cache_takes_a_tenth_of_the_free_disk_at_most(tmp_path, monkeypatch):
    def stored():
        return sum(path.stat().st_size for path in tmp_path.rglob("*.update"))

    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=50_000 - stored()))
    for key in range(40):
        UpdateCache(tmp_path, 5).write(str(key), bytes(400))
        assert 0 < stored() <= 5_000


def test_entries_are_listed_only_now_and_then(tmp_path, monkeypatch):
    listings, evict = [], UpdateCache._evict
    monkeypatch.setattr(UpdateCache, "_evict", lambda *arguments: listings.append(1) or evict(*arguments))
    for key in range(400):
        UpdateCache(tmp_path, max_gb=100 * 20e-9).write(str(key), bytes(4))
    assert 80 <= len(list(tmp_path.rglob("*.update"))) <= 100
    assert len(listings) <= 17


def test_the_cache_in_memory_drops_the_least_recently_used():
    cache = MemoryCache(max_gb=900e-9)
    for key in "ab":
        cache.write(key, bytes(400))
    cache.read("a")
    cache.write("c", bytes(400))
    assert [cache.read(key) is not None for key in "abc"] == [True, False, True]
