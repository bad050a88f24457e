"""Small randomly initialised models with a word-level tokenizer, so that tests need no download."""

from functools import cache

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from grmp.core.building import build
from grmp.core.randomness import seeded_globally
from grmp.data.rows import Rows
from grmp.runs.assembly import assemble
from grmp.runs.composing import compose
from grmp.runs.settings import RunSettings, for_its_task
from grmp.tasks.text.loading import load_model
from grmp.training.caching import CachingTrainer
from grmp.training.recipe import Recipe
from grmp.training.trainer import Trainer

CLASSES = ("World", "Sports", "Business", "Sci/Tech")
_BERT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
SIZES = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "llama": _BERT,
    "distilbert": {"dim": 16, "n_layers": 3, "n_heads": 2, "hidden_dim": 32},
}


@cache
def generated_splits(seed=0):
    return build(compose([])["data"], seed=seed)


def save_tiny_model(folder, family="bert", **config):
    """Write a model of the given family and its tokenizer to `folder`, and return the folder."""
    words = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    words.normalizer, words.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    special = ["[UNK]", "[PAD]", "[CLS]", "[SEP]"]
    words.train_from_iterator(
        generated_splits().train.texts, trainers.WordLevelTrainer(special_tokens=special, show_progress=False)
    )
    words.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, unk_token="[UNK]", pad_token="[PAD]")
    tokenizer.save_pretrained(folder)
    settings = {
        "vocab_size": len(tokenizer),
        "max_position_embeddings": 132,
        "pad_token_id": 1,
        "initializer_range": 0.1,
    }
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(family, **settings | SIZES[family] | config)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


def timeless(records):
    """Records as dicts, without what a clock decides."""
    return [{key: value for key, value in vars(each).items() if key not in ("seconds", "timings")} for each in records]


NO_DROPOUT = dict.fromkeys(
    [
        "dropout",
        "attention_dropout",
        "seq_classif_dropout",
        "hidden_dropout_prob",
        "attention_probs_dropout_prob",
    ],
    0.0,
)


def tiny_trainer(
    folder, *, lora=None, fast=True, parallel=1, cache=None, max_tokens=128, seed=0, device="cpu", **recipe
):
    with seeded_globally(seed, "initial weights"):
        model = load_model(str(folder), CLASSES, max_tokens, torch.device(device), lora, fast)
    recipe = Recipe(**{"epochs": 2, "batch_size": 8, "learning_rate": 1e-3} | recipe)
    return CachingTrainer(model, recipe, parallel, cache) if cache else Trainer(model, recipe, parallel)


def set_up(composed):
    return assemble(RunSettings.of(for_its_task(composed, ())))


def uneven_rows(count=20, seed=0):
    """Generated rows from no word at all to about fifty."""
    rows = generated_splits(seed).train.take(np.arange(count))
    return Rows([" ".join((text.split() * 3)[: index * 7 % 50]) for index, text in enumerate(rows.texts)], rows.labels)


def drawn(count=400):
    """Generated images of 8 x 8 bytes. Class c has a bright line at height c."""
    generator = np.random.default_rng(0)
    labels, pixels = np.arange(count) % 4, generator.integers(80, size=(count, 8, 8), dtype=np.uint8)
    pixels[np.arange(count), labels] = 255
    return pixels, labels
