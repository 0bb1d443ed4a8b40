"""Writes a byte-level BPE tokenizer to a GGUF file."""

import json
from pathlib import Path
from typing import Any

import gguf


class UnsupportedModel(Exception):
    """A model cannot be converted. The message says why."""


_DIGITS = {"type": "Digits", "individual_digits": True}
_WORDS = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}

# llama.cpp has its pre-tokenizers built in, by name. A wrong one quietly degrades the model.
_PRE_TOKENIZERS: dict[str, list[dict[str, Any]]] = {"smollm": [_DIGITS, _WORDS], "gpt-2": [_WORDS]}


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer_name(tokenizer))

    # The embedding table may have more rows than there are tokens.
    tokens = [f"[PAD{index}]" for index in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)

    special = gguf.SpecialVocab(folder, load_merges=True, n_vocab=size)
    if not special.chat_template:
        raise UnsupportedModel("it has no chat template, so it is not an instruction-tuned model")
    special.add_to_gguf(writer, quiet=True)


def _pre_tokenizer_name(tokenizer: dict[str, Any]) -> str:
    model, splitting = tokenizer["model"], tokenizer.get("pre_tokenizer") or {}
    steps = [
        {key: value for key, value in step.items() if key != "trim_offsets"}
        for step in splitting.get("pretokenizers", [splitting])
    ]
    if model.get("type") == "BPE" and not model.get("ignore_merges") and not tokenizer.get("normalizer"):
        for name, known in _PRE_TOKENIZERS.items():
            if steps == known:
                return name
    raise UnsupportedModel("its tokenizer is not a byte-level BPE like SmolLM's or GPT-2's")
