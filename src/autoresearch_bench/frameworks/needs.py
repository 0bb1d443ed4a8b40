"""What an agent needs of its model, and the checks that need no request to it."""

from autoresearch_bench.config import Choice, Count, ModelConfig, Settings
from autoresearch_bench.core import ApiName, BenchError

_LEAST_SHARE_OF_REPLY = 4
_CHARACTERS_PER_TOKEN = 3
_ROOM_FOR_A_TURN = 2000


class Needs(Settings):
    """`sampler.needs`. What is left out is not checked."""

    api: Choice[ApiName] | None = None
    """The API in which it calls tools."""
    prompt_tokens: Count | None = None
    """Its first prompt, without the task."""
    reply_tokens: Count | None = None
    """The limit that it asks for."""
    reserved_tokens: Count | None = None
    """What it keeps free of the context, by compacting its conversation."""
    context: Count | None = None
    """The model's context, in place of what its server states."""

    def check_reply_limit(self, name: str | None, model: ModelConfig) -> None:
        """Refuses a limit at which an agent's edits would be cut off time and again."""
        if (asked := self.reply_tokens) and model.max_tokens * _LEAST_SHARE_OF_REPLY < asked:
            raise BenchError(
                f"`{name}` is made for replies of up to {asked:,} tokens, and model.max_tokens="
                f"{model.max_tokens} would cut them off. Set model.max_tokens={asked}, or at least "
                f"{-(-asked // _LEAST_SHARE_OF_REPLY)}. To run it with shorter replies all the same, set "
                f"sampler.needs.reply_tokens={model.max_tokens}."
            )

    def check_context(self, name: str | None, model: ModelConfig, task: str, stated: int | None) -> None:
        """Refuses a context in which the first turn would overflow, or be compacted at once."""
        if not self.prompt_tokens or not (context := self.context or stated):
            return
        prompt = self.prompt_tokens + len(task) // _CHARACTERS_PER_TOKEN
        room = max(model.max_tokens, self.reserved_tokens or 0) + _ROOM_FOR_A_TURN
        if prompt + room <= context:
            return
        if self.context:
            remedy = "Raise sampler.needs.context"
        elif model.embedded:
            remedy = "Raise model.context"
        else:
            remedy = "Raise the server's context (vLLM: --max-model-len, llama.cpp: --ctx-size)"
        if model.max_tokens > (self.reserved_tokens or 0):
            remedy += ", or lower model.max_tokens"
        raise BenchError(
            f"`{name}` needs a context of {prompt + room:,} tokens, and `{model.name}` has {context:,}. Its "
            f"first prompt takes about {prompt:,} with the task and the program, and it needs {room:,} "
            f"free beside that. {remedy}."
        )
