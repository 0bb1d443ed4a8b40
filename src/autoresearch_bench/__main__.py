import sys

from autoresearch_bench.cli import main

sys.exit(main())
