"""The real models, by name. They are downloaded once; the tests skip where the hub is out of reach."""

import pytest
import torch
from tiny import tiny_trainer, uneven_rows

import grmp
from grmp.errors import InputError
from grmp.models.classifier import Classifier


def loaded(name):
    try:
        return tiny_trainer(name)
    except InputError as error:
        if isinstance(error.__cause__, OSError):
            pytest.skip(f"cannot download {name}")
        raise


@pytest.mark.parametrize("name", ["google/bert_uncased_L-2_H-128_A-2", "sentence-transformers/all-MiniLM-L6-v2"])
def test_the_fast_path_gives_the_stock_logits(name):
    trainer, rows = loaded(name), uneven_rows()
    weights = trainer.initial_weights()
    assert type(trainer.network) is not Classifier
    stock = Classifier(trainer.network.module)(trainer.layout.split(weights), trainer.model.tokeniser(rows.texts))
    torch.testing.assert_close(trainer.predict(weights, rows), stock, atol=1e-5, rtol=1e-4)


def test_grmp_runs_on_a_decoder_with_lora(tmp_path):
    loaded("HuggingFaceTB/SmolLM2-135M-Instruct")
    sizes = ["data.train_size=20", "data.test_size=16", "data.validation_size=0", "data.server_size=0"]
    federation = ["federation.clients=5", "federation.rounds=1", "attack.start_round=1", "defense=fedavg"]
    short = ["model.max_tokens=12", "attack.search.batch_size=4", "target.keywords=[]"]
    run = grmp.run("model=smollm2", "tuning=lora", *sizes, *federation, *short, f"output_dir={tmp_path}")
    assert run.summary["model"]["parameters"] == 30 * 8 * (576 + 576 + 576 + 192) + 4 * 576
    assert run.records[0].attack["alignment"] > 0.5
    assert all(client.norm > 0 for client in run.records[0].clients)
