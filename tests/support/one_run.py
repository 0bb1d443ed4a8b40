"""One run of the engine in this process: real HTTP and a real sandbox, without the seconds that Ray takes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from types import SimpleNamespace

from autoresearch_bench.engine.spec import ModelService, Services
from autoresearch_bench.frameworks import check_guards, command_of
from autoresearch_bench.frameworks.host import FrameworkHost
from autoresearch_bench.llm.client import Client
from autoresearch_bench.llm.pool import ModelPool, PooledModel
from autoresearch_bench.llm.queues import Admission
from autoresearch_bench.llm.server import Server
from autoresearch_bench.sandbox import Sandbox, command_guards
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan.planner import make_plan


class Engine:
    def __init__(self):
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(int).result()  # Started here, it escapes the seccomp filters of tests' threads.
        self._sandbox = Sandbox()
        self.evaluated = []

    def close(self):
        self._thread.submit(self._sandbox.close).result()
        self._thread.shutdown()

    def plan(self, directory, *overrides):
        placed = [*overrides, f"output_dir='{directory.parent}'", f"sweep_name={directory.name}"]
        return make_plan(expand(placed, multirun=False))

    def run(self, directory, *overrides, plan=None, room=64, nodes=None):
        """Runs or resumes the one run under `directory`. `nodes` is an `ActorHost` for a framework."""
        plan = plan or self.plan(directory, *overrides)
        [spec] = plan.runs
        if command := command_of(spec.config.sampler):
            check_guards(command_guards(), spec.config, command)
        folder = SweepFolder(plan)
        folder.release()
        frameworks = FrameworkHost()
        run = frameworks.new_run(spec, directory / "run")
        frameworks.install()
        if nodes:
            frameworks.spread_over(nodes, spec.config.cluster)
        run.replay()
        asyncio.run(self._drive(run, folder.header(run.spec), room))
        return run

    async def _drive(self, run, header, room):
        async with self.services(run.spec, room) as services:
            await run.drive(header, services, 0, lambda: None)

    @asynccontextmanager
    async def services(self, spec, room=64):
        client, models, test = Client(), {}, spec.problem.test
        for name, model in spec.config.all_models.items():
            servers = [Server(url, model.max_concurrency) for url in model.base_url]
            pool = ModelPool(model, model.key, servers, client.send)
            models[name] = ModelService(PooledModel(pool, model), Admission(lambda: room))
        try:
            yield Services(models, self._evaluator(spec.problem), test and self._evaluator(test))
        finally:
            await client.close()

    def _evaluator(self, problem):
        return SimpleNamespace(evaluate=partial(self._evaluate, problem))

    async def _evaluate(self, problem, code, seed, priority):
        self.evaluated.append(code)
        arguments = (problem.evaluator, problem.limits, code, seed)
        return await asyncio.get_running_loop().run_in_executor(
            self._thread, self._sandbox.evaluate, *arguments
        )
