"""Converts a Llama-architecture model from safetensors to 8-bit GGUF, with numpy alone."""

import json
import logging
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from autoresearch_bench.core import BenchError
from autoresearch_bench.llm.embedded.hub import MissingFile, Repository
from autoresearch_bench.llm.embedded.vocabulary import UnsupportedModel, add_vocabulary

logger = logging.getLogger(__name__)

Type = gguf.GGMLQuantizationType
_SOURCE_TYPES = {"BF16": Type.BF16, "F16": Type.F16, "F32": Type.F32}

# With another value, a model would convert and load, and then compute something else.
_PLAIN_LLAMA = {
    "hidden_act": "silu",
    "rope_scaling": None,
    "rope_interleaved": False,
    "attention_bias": False,
    "mlp_bias": False,
    "quantization_config": None,
}


def to_gguf(source: Repository, target: Path) -> None:
    """Downloads the model and writes it to `target`. Raises BenchError if it cannot be converted."""
    try:
        with closing(gguf.GGUFWriter(target, "llama")) as writer:
            _convert(source, writer)
    except MissingFile as error:
        raise _conversion_error(source, f"it has no {error.file}") from error
    except UnsupportedModel as error:
        raise _conversion_error(source, str(error)) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise _conversion_error(source, f"its files are damaged or unusual ({error!r})") from error


def _conversion_error(source: Repository, reason: str) -> BenchError:
    return BenchError(
        f"Cannot convert {source.name}: {reason}. "
        "Give a GGUF of the model instead: model.name=owner/repo/file.gguf, or a path."
    )


def _convert(source: Repository, writer: gguf.GGUFWriter) -> None:
    # The small files come first, so that a model is refused before its weights are downloaded.
    config = json.loads(source.download("config.json").read_bytes())
    _add_architecture(writer, config)
    source.download("tokenizer.json")
    source.download("tokenizer_config.json")
    with suppress(MissingFile):
        source.download("chat_template.jinja")
    add_vocabulary(writer, source.folder, config["vocab_size"])

    shards = _download_weights(source)
    logger.info(f"Converting {source.name} for llama.cpp, once.")
    for name, weights in _tensors(shards, config):
        # Q8_0 packs each row in blocks of 32. Norms stay exact.
        kind = Type.Q8_0 if weights.ndim == 2 and weights.shape[1] % 32 == 0 else Type.F32
        writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
    # Each layer has nine tensors. Beside them stand the embeddings, a norm and perhaps an output matrix.
    if len(writer.tensors[0]) < 9 * config["num_hidden_layers"] + 2:
        raise UnsupportedModel("some of its weights are missing")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    if config.get("model_type") != "llama":
        raise UnsupportedModel(
            f"its architecture is {config.get('model_type')!r}, and only 'llama' is converted"
        )
    for key, usual in _PLAIN_LLAMA.items():
        if config.get(key, usual) != usual:
            raise UnsupportedModel(f"its config.json sets {key}")
    rope = config.get("rope_parameters") or config
    if rope.get("rope_type", "default") != "default":
        raise UnsupportedModel("its config.json sets rope_type")
    heads, kv_heads = _head_counts(config)
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(rope.get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _head_counts(config: dict[str, Any]) -> tuple[int, int]:
    return config["num_attention_heads"], config.get("num_key_value_heads") or config["num_attention_heads"]


def _download_weights(source: Repository) -> list[Path]:
    with suppress(MissingFile):
        return [source.download("model.safetensors")]
    try:
        index = json.loads(source.download("model.safetensors.index.json").read_bytes())
    except MissingFile:
        raise UnsupportedModel("it has no weights in safetensors files") from None
    return [source.download(shard) for shard in sorted(set(index["weight_map"].values()))]


def _tensors(shards: list[Path], config: dict[str, Any]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads, kv_heads = _head_counts(config)
    for shard in shards:
        for source_name, tensor in SafetensorsLocal(shard).tensors.items():
            if source_name.endswith("rotary_emb.inv_freq"):  # llama.cpp computes these itself.
                continue
            name = names.get_name(source_name, try_suffixes=[".weight"])
            if name is None or tensor.dtype not in _SOURCE_TYPES:
                raise UnsupportedModel(f"it has a tensor {source_name!r} of type {tensor.dtype!r}")
            weights = _read(tensor)
            if name.endswith("attn_q.weight"):
                weights = _interleave_halves(weights, heads)
            elif name.endswith("attn_k.weight"):
                weights = _interleave_halves(weights, kv_heads)
            yield name, weights


def _read(tensor: LocalTensor) -> NDArray[np.float32]:
    flat = gguf.dequantize(np.asarray(tensor.mmap_bytes()), _SOURCE_TYPES[tensor.dtype])
    return flat.reshape(tensor.shape)


def _interleave_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Permutes rows for llama.cpp's rotary embedding, which pairs neighbours and not a head's halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
