"""Runs the benchmarks, prints a table and writes target/bench.json."""

import json
import os
import sys
import tempfile
from pathlib import Path

from bench import selection

RESULTS = Path(__file__).parents[2] / "target" / "bench.json"


def main() -> int:
    os.environ.update(CHECKPOINT_DISABLE="1", AWS_EC2_METADATA_DISABLED="true")
    with tempfile.TemporaryDirectory(prefix="weir-bench-") as scratch:
        results = selection.run(Path(scratch))
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps({result.name: result.data() for result in results}, indent=2))
    for result in results:
        print(result.row())
    print(f"Medians, with CPU time in brackets. {RESULTS} has each run.")
    return 0 if all(result.met for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
