#!/usr/bin/env python3
"""./evaluate FILE|FOLDER prints the program's score, or why it has none. The exit status is then 1."""

import sys
from pathlib import Path

from evaluator import read_program, score, texts_of

if len(sys.argv) != 2 or not Path(sys.argv[1]).exists():
    sys.exit("usage: ./evaluate FILE|FOLDER")
result = score(read_program(sys.argv[1]))
print(f"score: {result['score']}" if result["valid"] else f"no score: {result['outcome']}")
for name, text in texts_of(result).items():
    print(f"{name}: {text}")
sys.exit(0 if result["valid"] else 1)
