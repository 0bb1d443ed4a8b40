import json
from urllib.request import Request, urlopen

import gguf
import numpy as np
import pytest

from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.llm.embedded import EmbeddedServer, model_file
from tests.llm.embedded import stand_ins as tiny
from tests.llm.embedded.stand_ins import CONFIG, HEAD, TOKENIZER, TOKENS, WEIGHTS, safetensors


def ask_llama_cpp(path, body):
    with EmbeddedServer(ModelConfig(name="tiny/llama", max_concurrency=1, threads=1)) as server:
        server.wait()
        headers = {"Authorization": f"Bearer {server.key}"}
        with urlopen(
            Request(server.url.removesuffix("/v1") + path, json.dumps(body).encode(), headers)
        ) as reply:
            return json.load(reply)


def next_token_logprobs(tokens):
    """Llama's forward pass on the weights as the hub lays them out."""
    w = {name.split(".")[-2]: array for name, array in WEIGHTS.items()}
    n = len(tokens)
    angles = np.tile(np.outer(np.arange(n), tiny.THETA ** (-np.arange(0, HEAD, 2) / HEAD)), 2)

    def norm(x, scale):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * w[scale]

    def heads(x, name):
        split = (x @ w[name].T).reshape(n, -1, HEAD).swapaxes(0, 1)
        return split.repeat(tiny.HEADS // len(split), axis=0)

    def rotate(x):
        first, second = np.split(x, 2, axis=-1)
        return x * np.cos(angles) + np.concatenate([-second, first], axis=-1) * np.sin(angles)

    x = w["embed_tokens"][tokens]
    h = norm(x, "input_layernorm")
    attention = np.tril(np.exp(rotate(heads(h, "q_proj")) @ rotate(heads(h, "k_proj")).mT / HEAD**0.5))
    attended = attention / attention.sum(-1, keepdims=True) @ heads(h, "v_proj")
    x = x + attended.swapaxes(0, 1).reshape(n, -1) @ w["o_proj"].T
    h = norm(x, "post_attention_layernorm")
    gate = h @ w["gate_proj"].T
    x = x + (gate / (1 + np.exp(-gate)) * (h @ w["up_proj"].T)) @ w["down_proj"].T
    logits = norm(x, "norm")[-1] @ w["lm_head"].T
    return logits - np.log(np.exp(logits).sum())


def in_shards_with_newer_file_layout():
    shards = {"a.safetensors": list(WEIGHTS)[:5], "b.safetensors": list(WEIGHTS)[5:]}
    return {
        "config.json": CONFIG | {"rope_theta": None, "rope_parameters": {"rope_theta": tiny.THETA}},
        "tokenizer_config.json": {"bos_token": "<s>", "eos_token": "</s>"},
        "chat_template.jinja": tiny.TEMPLATE.encode(),
        "model.safetensors": None,
        "model.safetensors.index.json": {"weight_map": {n: file for file in shards for n in shards[file]}},
    } | {file: safetensors({name: WEIGHTS[name] for name in names}, "F32") for file, names in shards.items()}


@pytest.mark.parametrize(
    "files",
    [{}, {"model.safetensors": safetensors(WEIGHTS, "F16")}, in_shards_with_newer_file_layout()],
    ids=["bfloat16", "float16", "float32 shards"],
)
def test_llama_cpp_computes_what_the_original_weights_do(hub, files):
    hub.files |= files
    tokens = list(range(40, 100, 3))
    reply = ask_llama_cpp("/completion", {"prompt": tokens, "n_predict": 1, "n_probs": 50, "temperature": 0})
    top = reply["completion_probabilities"][0]["top_logprobs"]
    expected = next_token_logprobs(tokens)[[token["id"] for token in top]]
    assert [token["logprob"] for token in top] == pytest.approx(list(expected), abs=0.2)


def test_matrices_take_eight_bits_where_their_rows_allow(tiny_gguf):
    types = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(tiny_gguf).tensors}
    exact = {"blk.0.attn_norm", "blk.0.ffn_norm", "output_norm", "blk.0.ffn_down"}
    assert len(types) == len(WEIGHTS)
    assert types == {name: "F32" if name.removesuffix(".weight") in exact else "Q8_0" for name in types}


@pytest.mark.parametrize(
    ("before", "digits"), [([], ["12"]), ([{"type": "Digits", "individual_digits": True}], "12")]
)
def test_text_is_split_as_the_tokenizer_says(hub, before, digits):
    splitter = {"type": "Sequence", "pretokenizers": [*before, tiny.SPLIT_WORDS]}
    hub.files["tokenizer.json"] = TOKENIZER | {"pre_tokenizer": splitter}
    reply = ask_llama_cpp("/tokenize", {"content": "ab12</s>", "add_special": True})
    assert [TOKENS[token] for token in reply["tokens"]] == ["ab", *digits, "</s>"]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", CONFIG | {"model_type": "qwen2"}, "architecture is 'qwen2'"),
        ("config.json", CONFIG | {"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling"),
        ("config.json", CONFIG | {"rope_parameters": {"rope_type": "yarn"}}, "rope_type"),
        ("config.json", CONFIG | {"attention_bias": True}, "attention_bias"),
        ("config.json", {"model_type": "llama"}, "num_attention_heads"),
        ("config.json", b"<html>", "damaged"),
        ("config.json", None, "no config.json"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("tokenizer.json", TOKENIZER | {"pre_tokenizer": {"type": "Metaspace"}}, "tokenizer"),
        ("tokenizer.json", TOKENIZER | {"normalizer": {"type": "NFC"}}, "tokenizer"),
        ("tokenizer_config.json", {"eos_token": "</s>"}, "no chat template"),
        ("model.safetensors", None, "no weights"),
    ],
)
def test_an_unsuitable_model_is_refused_before_its_weights_are_fetched(hub, file, content, cause):
    hub.files[file] = content
    with pytest.raises(BenchError, match=f"Cannot convert tiny/llama: .*{cause}.*Give a GGUF"):
        model_file("tiny/llama")
    assert "model.safetensors" not in hub.downloads()


@pytest.mark.parametrize(
    "weights",
    [safetensors(WEIGHTS)[:-100], b"\xff" * 64, b"", safetensors(WEIGHTS, "I32"), safetensors({})],
    ids=["cut short", "noise", "empty", "integers", "no tensors"],
)
def test_bad_weights_are_refused_and_not_kept(hub, cache, weights):
    hub.files["model.safetensors"] = weights
    with pytest.raises(BenchError, match="Cannot convert tiny/llama"):
        model_file("tiny/llama")
    assert [path for path in cache.rglob("*") if path.is_file() and path.suffix != ".lock"] == []
