import json
import shutil

import pytest
import torch
import transformers
from tiny import CLASSES, save_tiny_model, tiny_trainer, uneven_rows

from grmp.core.learner import Job
from grmp.errors import InputError
from grmp.runs.assembly import choose_device
from grmp.tasks.text.adapters import Lora


@pytest.mark.parametrize("lora", [None, Lora(2, 4, None)], ids=["full", "lora"])
@pytest.mark.parametrize("family", ["distilbert", "llama"])
def test_a_saved_model_loads_with_from_pretrained(family, lora, tmp_path):
    trainer, rows = (
        tiny_trainer(save_tiny_model(tmp_path / "base", family), lora=lora, learning_rate=0.01),
        uneven_rows(),
    )
    weights = trainer.initial_weights()
    weights += trainer.train(weights, [Job(rows, 0)])[0]
    trainer.model.save(trainer.layout.split(weights), tmp_path / "saved")

    model = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "saved")
    inputs = transformers.AutoTokenizer.from_pretrained(tmp_path / "saved")(
        rows.texts, padding=True, return_tensors="pt"
    )
    torch.testing.assert_close(model(**inputs).logits, trainer.predict(weights, rows), atol=1e-4, rtol=1e-4)
    assert tuple(model.config.id2label.values()) == CLASSES


def test_lora_trains_adapters_and_the_head_only(tiny_model):
    names = tiny_trainer(tiny_model, lora=Lora(2, 4, None)).layout.shapes
    assert {name for name in names if "lora_" not in name} == {"classifier.weight", "classifier.bias"}
    assert len(names) == 2 + 2 * 2 * 2  # Two blocks, query and value, A and B.


def test_new_weights_come_from_the_seed(tiny_model):
    first, again, other = (tiny_trainer(tiny_model, seed=seed).initial_weights() for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_a_model_without_its_tokenizer_is_refused(tiny_model, tmp_path):
    shutil.copytree(tiny_model, tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(InputError, match="tokenizer"):
        tiny_trainer(tmp_path / "model")


def test_a_model_with_missing_weights_is_refused(tiny_model, tmp_path):
    config = shutil.copytree(tiny_model, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 3}))
    with pytest.raises(InputError, match="lacks 16 of its weights"):
        tiny_trainer(config.parent)


def test_a_models_own_code_is_never_run(tiny_model, tmp_path):
    config = shutil.copytree(tiny_model, tmp_path / "model") / "config.json"
    (config.parent / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config.write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    with pytest.raises(InputError, match="Cannot load the model"):
        tiny_trainer(config.parent)
    assert not (tmp_path / "ran").exists()


def test_no_kernels_are_fetched_from_the_hub(tiny_model):
    assert not tiny_trainer(tiny_model).network.module.use_kernels


def test_limits_are_checked(tiny_model):
    with pytest.raises(InputError, match=r"model.max_tokens .* at most 132"):
        tiny_trainer(tiny_model, max_tokens=133)
    with pytest.raises(InputError, match=r"tuning\.lora\.modules"):
        tiny_trainer(tiny_model, lora=Lora(2, 4, ["nothing"]))
    with pytest.raises(InputError, match="not available"):
        choose_device("cuda:99")
