"""Our configs under Hydra's own sweeper and launcher, with a task that does nothing."""

import hydra

from autoresearch_bench.sweep.compose.composer import CONF, register_options

if __name__ == "__main__":
    register_options()
    hydra.main(str(CONF), "config", version_base="1.3")(lambda _: None)()
