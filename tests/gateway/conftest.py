import asyncio
import time

import pytest

from autoresearch_bench.engine.meter import Meter
from autoresearch_bench.gateway.session import GatewaySession
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.records import Launch
from autoresearch_bench.sweep.execute.folder import SweepFolder
from tests.engine.conftest import engine, server  # noqa: F401
from tests.support.toy import write_toy


@pytest.fixture
def launch(engine, server, tmp_path):  # noqa: F811
    """Gives a caller one launch of the same run. Returns what the caller does, and the run."""

    def launch(caller, *overrides, replay=False):
        plan = engine.plan(tmp_path / "sweep", *server.overrides, *write_toy(tmp_path / "toy"), *overrides)
        [spec], folder, journal = plan.runs, SweepFolder(plan), Journal(tmp_path / "run")
        folder.release()
        if journal.header is None:
            journal.append(folder.header(spec))
        journal.append(Launch(time.time(), spec.config.stored()))
        meter = Meter(spec, journal)

        async def drive():
            async with engine.services(spec) as services:
                meter.connect(services)
                await meter.evaluate_initial()
                session = GatewaySession(meter, replay, grace_s=0, before_trial=lambda: None)
                try:
                    return await caller(session)
                finally:
                    await session.close()

        return asyncio.run(drive()), meter

    return launch
