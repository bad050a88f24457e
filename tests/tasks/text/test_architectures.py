"""Models as users have them: of other families, with a trained head, or as an adapter."""

import json

import numpy as np
import peft
import pytest
import torch
import transformers
from tiny import CLASSES, NO_DROPOUT, SIZES, save_tiny_model, tiny_trainer, uneven_rows
from tokenizers import Tokenizer, models, processors

from grmp.core.defense import ServerView
from grmp.core.learner import Job
from grmp.data.rows import PAIR_MARK, Rows
from grmp.defenses.audit.probing import check_probing, probe
from grmp.errors import InputError
from grmp.tasks.text.adapters import Lora
from grmp.tasks.text.loading import load_model
from grmp.tasks.text.tokenising import Tokeniser

Classifier = transformers.AutoModelForSequenceClassification
OTHERS = {
    "albert": SIZES["bert"] | {"embedding_size": 8},
    "mpnet": SIZES["bert"],
    "modernbert": SIZES["bert"] | dict.fromkeys(["bos_token_id", "cls_token_id", "eos_token_id", "sep_token_id"], 2),
    "xlnet": {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 32},
}


@pytest.fixture
def save(tiny_model, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model)

    def saved(model):
        for each in (model, tokenizer):
            each.save_pretrained(tmp_path / "model")
        return tmp_path / "model"

    saved.other = lambda family: saved(
        transformers.AutoModel.from_config(
            transformers.AutoConfig.for_model(
                family, vocab_size=len(tokenizer), pad_token_id=1, initializer_range=0.2, **OTHERS[family]
            )
        )
    )
    return saved


@pytest.mark.parametrize("family", OTHERS)
def test_lora_trains_other_families_and_padding_changes_no_row(save, family):
    trainer, rows = tiny_trainer(save.other(family), lora=Lora(2, 4, None)), uneven_rows(6)
    weights = trainer.initial_weights()
    update = trainer.layout.split(trainer.train(weights, [Job(rows, 0)])[0])
    assert any(each.any() for name, each in update.items() if "lora_B" in name)
    alone = torch.cat([trainer.predict(weights, rows.take(np.array([at]))) for at in range(6)])
    torch.testing.assert_close(trainer.predict(weights, rows), alone, atol=1e-4, rtol=1e-3)


def test_max_tokens_is_held_to_the_positions_that_can_be_used(save):
    with pytest.raises(InputError, match="at most 510"):
        tiny_trainer(save.other("mpnet"), max_tokens=511)


def test_the_audit_probes_shared_blocks_and_refuses_what_it_cannot(save):
    trainer, rows = tiny_trainer(save.other("albert")), uneven_rows(6)
    seen = probe(trainer, trainer.initial_weights(), rows)
    torch.testing.assert_close(seen.logits, trainer.predict(trainer.initial_weights(), rows))
    assert seen.heat.max() == 1
    with pytest.raises(InputError, match="cannot draw heat maps"):
        check_probing(ServerView(rows, tiny_trainer(save.other("xlnet"))))


@pytest.mark.parametrize("lora", [None, Lora(2, 4, None)])
def test_a_trained_head_is_matched_by_name(save, tiny_model, lora):
    names = ["sports", "SCI/TECH", "World", "Business"]
    headed = Classifier.from_pretrained(tiny_model, id2label=dict(enumerate(names)))
    headed.classifier.bias.data = torch.tensor([100.0, 200, 300, 400])
    trainer = tiny_trainer(save(headed), lora=lora)
    assert (trainer.predict(trainer.initial_weights(), uneven_rows(2))[1] / 100).round().tolist() == [3, 1, 4, 2]


def test_a_head_with_other_names_is_kept_in_order_and_says_so(save, tiny_model):
    def notes(folder):
        return load_model(str(folder), CLASSES, 9, torch.device("cpu"), None, True).notes

    assert "LABEL_1 is read as Sports" in notes(save(Classifier.from_pretrained(tiny_model, num_labels=4)))[0]
    assert notes(tiny_model) == notes(save(Classifier.from_pretrained(tiny_model, num_labels=3))) == []


@pytest.mark.parametrize("kind", ["multi_label_classification", "regression"])
def test_a_saved_model_is_single_label(save, tiny_model, tmp_path, kind):
    trainer = tiny_trainer(save(Classifier.from_pretrained(tiny_model, problem_type=kind)))
    trainer.model.save({}, tmp_path / "out")
    assert json.loads((tmp_path / "out" / "config.json").read_text())["problem_type"] == "single_label_classification"


def test_an_adapter_is_refused_with_the_way_to_merge_it(save, tiny_model):
    adapted = peft.get_peft_model(Classifier.from_pretrained(tiny_model), peft.LoraConfig(task_type="SEQ_CLS"))
    with pytest.raises(InputError, match=r"an adapter.*merge_and_unload"):
        tiny_trainer(save(adapted))


def test_an_end_mark_in_a_text_does_not_end_it():
    pieces = Tokenizer(models.Unigram([("<unk>", 0), ("</s>", 0), ("a", -1), ("b", -1)], 0))
    pieces.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, unk_token="<unk>", eos_token="</s>")
    assert [row.tolist() for row in Tokeniser(tokenizer, 9, 0)(["a</s>b", "ab"])] == [[2, 0, 3, 1], [2, 3, 1]]


@pytest.mark.parametrize("fast", [True, False])
def test_a_pair_is_encoded_and_trained_as_the_stock_model_takes_it(tmp_path, fast):
    trainer = tiny_trainer(save_tiny_model(tmp_path, **NO_DROPOUT), fast=fast, epochs=1)
    tokenizer = trainer.model.tokeniser.tokenizer
    tokenizer.model_input_names = ["input_ids", "token_type_ids", "attention_mask"]
    first, second = ["the league won", "officials"], ["the cup final", "said that the board lost"]
    rows = Rows([f"{a} {PAIR_MARK} {b}" for a, b in zip(first, second, strict=True)], np.array([0, 1]))
    module = trainer.network.module.eval()
    logits = module(**tokenizer(first, second, padding=True, return_tensors="pt")).logits
    torch.testing.assert_close(trainer.predict(trainer.initial_weights(), rows), logits, atol=1e-5, rtol=1e-4)
    torch.nn.functional.cross_entropy(logits, torch.tensor([0, 1])).backward()
    update = trainer.layout.split(trainer.train(trainer.initial_weights(), [Job(rows, 0)])[0])
    for name in ("word_embeddings", "token_type_embeddings"):  # Adam's first step is against the gradient's sign.
        gradient = module.get_parameter(key := f"bert.embeddings.{name}.weight").grad
        assert torch.equal(update[key].sign()[gradient.abs() > 1e-6], -gradient.sign()[gradient.abs() > 1e-6])
