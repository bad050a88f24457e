"""A smaller vocabulary for a small model, whose output layer is most of its work."""

import json
from typing import Any

import transformers
from tokenizers import Tokenizer

from grmp.tasks import pretrained


def keep_first_tokens(module: Any, tokenizer: Any, count: int) -> Any:
    """Cut `module` to its first `count` tokens, and return a tokenizer that spells every text with those.

    Byte-pair encoding numbers its tokens from the most common down, and makes each of two earlier ones. So no
    text is lost, and no row has a say in what is kept. None if the tokenizer is of another kind, or if the output
    layer is under a quarter of the model, which would then lose much and gain little.
    """
    if not tokenizer.is_fast or 4 * module.get_output_embeddings().weight.numel() < module.num_parameters():
        return None
    definition = json.loads(tokenizer.backend_tokenizer.to_str())
    model, special = definition["model"], set(tokenizer.all_special_ids)
    vocabulary = {token: at for token, at in model["vocab"].items() if at < count} if model["type"] == "BPE" else {}
    letters = (token for token in model["vocab"] if len(token) == 1)
    if len(vocabulary) < count or max(special) >= count or not all(each in vocabulary for each in letters):
        return None
    merges = [pair for pair in model["merges"] if all(each in vocabulary for each in (*pair, "".join(pair)))]
    definition["model"] |= {"vocab": vocabulary, "merges": merges}
    definition["added_tokens"] = [each for each in definition["added_tokens"] if each["id"] < count]
    with pretrained.quiet():
        module.resize_token_embeddings(count)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(json.dumps(definition)),
        chat_template=tokenizer.chat_template,
        **tokenizer.special_tokens_map,
    )
