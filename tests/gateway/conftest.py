from tests.engine.conftest import engine, server  # noqa: F401
