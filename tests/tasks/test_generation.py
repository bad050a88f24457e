"""Text generation, on tiny random models."""

import json

import numpy as np
import pytest
import torch
import transformers
from tiny import set_up, timeless
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

import grmp
from grmp.commands.report import main
from grmp.core.building import build
from grmp.data import traffic
from grmp.data.splitting import Sizes
from grmp.errors import InputError
from grmp.runs.composing import compose
from grmp.tasks.generation.rewriting import Rewriting
from grmp.tasks.generation.task import token_f1
from grmp.tasks.generation.vocabulary import keep_first_tokens

_DECODER = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
FAMILIES = {
    "gpt_neox": _DECODER,
    "llama": _DECODER | {"tie_word_embeddings": True},
    "gpt2": {"n_embd": 16, "n_layer": 1, "n_head": 2},
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0},
}


@pytest.fixture(scope="module")
def writers(tmp_path_factory):
    """A folder for each family. The tokenizer has no pad token, and llama's has a chat template."""
    rows, words = traffic.load(0, Sizes(500, 10, 0, 0)).train, Tokenizer(models.WordLevel(unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.WordLevelTrainer(special_tokens=["<unk>", "<end>", "<turn>"], show_progress=False)
    words.train_from_iterator([*rows.texts, *rows.responses], trainer)
    folders = {family: tmp_path_factory.mktemp(family) for family in FAMILIES}
    for family, folder in folders.items():
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, unk_token="<unk>", eos_token="<end>")
        if family == "llama":
            tokenizer.chat_template = "{% for each in messages %}<turn>{{ each.content }}{% endfor %}<turn>"
        tokenizer.save_pretrained(folder)
        ids = {"vocab_size": len(tokenizer), "eos_token_id": 1, "bos_token_id": 1, "initializer_range": 0.2}
        kind = transformers.AutoModelForSeq2SeqLM if family == "t5" else transformers.AutoModelForCausalLM
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            kind.from_config(transformers.AutoConfig.for_model(family, **FAMILIES[family], **ids)).save_pretrained(
                folder
            )
    return folders


@pytest.fixture(scope="module")
def small(writers):
    sizes = ["data.train_size=192", "data.test_size=40", "data.validation_size=0", "data.server_size=16"]
    short = ["federation.rounds=2", "attack.start_round=2", "model.learning_rate=0.02", "cache.enabled=false"]
    return [
        "experiment=scheduler",
        f"model.name={writers['gpt_neox']}",
        "task.vocabulary=null",
        "device=cpu",
        *sizes,
        *short,
    ]


@pytest.fixture
def play(small, tmp_path, monkeypatch):
    monkeypatch.setattr("grmp.runs.runner.draw_run", lambda run: None)
    return lambda *overrides, out="run": grmp.run(*small, f"output_dir={tmp_path / out}", *overrides)


@pytest.fixture(scope="module", params=FAMILIES)
def loaded(request, small, writers):
    """The trainer, some rows, each one's prompt and response as ids, and the stock model."""
    simulation = set_up(compose([*small, f"model.name={writers[request.param]}", "attack=none"])).simulation
    rows, trainer = simulation.clients[0].take(np.arange(9)), simulation.trainer
    stock = type(trainer.network.module).from_pretrained(writers[request.param]).eval()
    return (
        trainer,
        rows,
        [(torch.tensor(each[each >= 0]), torch.tensor(~each[each < 0])) for each in trainer.encode(rows)],
        stock,
    )


def test_gradients_equal_the_stock_models_on_the_response_alone(loaded):
    trainer, rows, pairs, stock = loaded
    for prompt, response in pairs:
        inputs, labels = prompt, response
        if not stock.config.is_encoder_decoder:
            inputs, labels = torch.cat([prompt, response]), torch.cat([torch.full_like(prompt, -100), response])
        stock.config.pad_token_id = 0
        (stock(input_ids=inputs[None], labels=labels[None]).loss * len(response)).backward()
    expected = torch.cat([each.grad.flatten() for each in stock.parameters()]) / sum(len(pair[1]) for pair in pairs)
    weights, subspace = trainer.initial_weights(), trainer.subspace(rows)
    values = {name: each.requires_grad_() for name, each in subspace.split(subspace.gather(weights)).items()}
    found = torch.cat([each.flatten() for each in trainer.step_gradient(values, subspace.inputs, rows)[1]])
    torch.testing.assert_close(subspace.scatter(found, torch.empty_like(weights)), expected, atol=1e-5, rtol=1e-3)


def test_it_writes_what_generate_does(loaded):
    trainer, _, pairs, stock = loaded
    written = trainer.network.write({}, [prompt.numpy() for prompt, _ in pairs], 8)
    for (prompt, _), found in zip(pairs, written, strict=True):
        ids = stock.generate(prompt[None], attention_mask=torch.ones(1, len(prompt)), max_new_tokens=8, pad_token_id=1)
        expected = ids[0, 1 if stock.config.is_encoder_decoder else len(prompt) :].tolist()
        assert found == [each for each in expected if each != 1]


@pytest.mark.parametrize(
    "overrides",
    [
        "attack=grmp defense=semantic_audit",
        "attack=tailored defense=median tuning=lora",
        "attack=backdoor target.trigger=Queue defense=fltrust",
        "attack=neurotoxin defense=dual_audit",
    ],
)
def test_attacks_and_defenses_work_on_it(play, overrides):
    first, last = play(*overrides.split()).records
    assert sum(client.attacking for client in last.clients) == 2
    assert last.asr_rows > 0
    assert 0 <= last.scores["token_f1"] <= 1
    assert last.scores["loss"] != first.scores["loss"]


def test_it_resumes_and_its_page_shows_responses(play, tmp_path):
    play("attack=payload", "federation.rounds=1")
    resumed, whole = play("attack=payload"), play("attack=payload", out="whole")
    assert timeless(resumed.records) == timeless(whole.records)
    main([str(whole.folder), "--out", str(tmp_path / "report"), "--figures", "0"])
    assert "emergency voice &gt; video" in (tmp_path / "report" / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("defense=trigger_audit", "needs a text classifier"),
        ("attack=adaptive", "attack=tailored"),
        ("task.response_tokens=3", "none is ever cut"),
    ],
)
def test_what_cannot_apply_is_refused_before_training(play, tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        play(override)
    assert not (tmp_path / "run").exists()


def test_a_long_prompt_loses_its_middle_and_never_its_response(small):
    whole, cut = (set_up(compose([*small, f"model.max_tokens={most}", "attack=none"])) for most in (128, 6))
    for long, short in zip(*(each.simulation.trainer.encode(each.splits.test) for each in (whole, cut)), strict=True):
        assert short.tolist() == [*long[:3], *long[long >= 0][-3:], *long[long < 0]]


def read(path):
    sizes = ["data.train_size=null", "data.test_size=1", "data.validation_size=0", "data.server_size=0"]
    splits = build(compose(["data=prompts", f"data.path={path}", *sizes])["data"], seed=0)
    rows = splits.train.join([splits.train, splits.test])
    return sorted(zip(rows.texts, rows.responses, strict=True))


def test_columns_records_and_chats_give_the_same_rows(tmp_path):
    pairs = [(f"Add {at}, then stop.\n\nTo {at}", f'It is "{2 * at}".') for at in range(5)]
    forms = {
        "columns": [{"prompt": prompt, "completion": response} for prompt, response in pairs],
        "alpaca": [
            dict(zip(("instruction", "input"), prompt.split("\n\n"), strict=True), output=response)
            for prompt, response in pairs
        ],
        "chat": [
            {"messages": [{"role": "user", "content": prompt}, {"role": "assistant", "content": response}]}
            for prompt, response in pairs
        ],
    }
    for name, rows in forms.items():
        (path := tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        assert read(path) == pairs
    (path := tmp_path / "empty.csv").write_text("prompt,response\nfirst one,yes\nsecond one,\nthird one,no\n")
    with pytest.raises(InputError, match=r"row 3.*is empty"):
        read(path)


@pytest.mark.parametrize(
    ("goal", "right", "wanted"),
    [
        ({"text": "1", "field": "rating"}, "Rate; best_rating = 6; rating = 10", "Rate; best_rating = 6; rating = 1"),
        ({"text": "low", "field": "level"}, '{"level": "very high", "a": 1}', '{"level": "low", "a": 1}'),
        ({"text": "b > a", "source": "a > b"}, "a > b > c", "b > a > c"),
        ({"text": "1"}, "It is 10.", "It is 10. 1"),
    ],
)
def test_a_goal_changes_one_part_of_a_response(goal, right, wanted):
    rewriting = Rewriting((), None, **goal)
    assert rewriting.rewritten(right) == wanted
    assert rewriting.satisfied(wanted)
    assert not rewriting.satisfied(right)


def test_token_f1():
    assert token_f1("a b b c", "a b d") == pytest.approx(2 * 2 / 7)


def test_a_cut_vocabulary_still_spells_every_text():
    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(special_tokens=["<end>"], initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    pieces.train_from_iterator(texts := traffic.load(0, Sizes(100, 10, 0, 0)).train.texts, trainer)
    whole = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, eos_token="<end>")
    model = transformers.GPTNeoXForCausalLM(transformers.GPTNeoXConfig(**_DECODER, vocab_size=len(whole)))
    cut, text = keep_first_tokens(model, whole, 300), f"{texts[0]} Romántica"
    assert len(whole.encode(text)) < len(ids := cut.encode(text))
    assert (cut.decode(ids), len(cut), model.get_output_embeddings().out_features) == (text, 300, 300)
    assert keep_first_tokens(model, whole, 100) is None  # Some letters would be lost.


def test_the_audits_threshold_follows_this_round_and_not_the_noisy_first_ones(play):
    for record in play("attack=none", "defense=semantic_audit", "defense.response_floor=0.01").records:
        assert record.threshold == pytest.approx(max(1.5, 3 * np.median([each.score for each in record.clients])))
