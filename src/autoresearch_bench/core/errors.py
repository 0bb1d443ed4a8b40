"""The errors that are shown to users."""


class BenchError(Exception):
    """An error that the user can fix. The message names the cause and the fix."""


class InfrastructureError(BenchError):
    """A server, node or disk failed. It stops a run as resumable and is never a score."""


class ActorLost(InfrastructureError):
    """An actor died, alone or with its node. Its work can go on in another."""


def brief(error: Exception, limit: int = 500) -> str:
    """Formats a library's exception on one line, to quote in a message."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:limit]}"
