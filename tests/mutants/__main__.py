"""Breaks each invariant in a copy of the decisions, and insists that the simulation names it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).parents[2]
COPY = PROJECT / "target/mutants"


class Mutant(NamedTuple):
    invariant: int
    mistake: str
    file: str
    right: str
    wrong: str


MUTANTS = [
    Mutant(
        1,
        "an event is forgotten before the bus has it",
        "decide/mod.rs",
        "actions.extend(due_actions(&ledger.head, now));",
        "actions.extend(due_actions(&ledger.head, now)); ledger.head.outbox.clear();",
    ),
    Mutant(
        2,
        "a failed apply leaves its entry as it was",
        "decide/settle.rs",
        "entry.dirty = true;",
        "",
    ),
    Mutant(
        3,
        "a cancel wins over an apply that has begun",
        "job/mod.rs",
        "self.applying.is_none().then_some(Outcome::Cancelled)",
        "Some(Outcome::Cancelled)",
    ),
    Mutant(
        4,
        "a failure is tried again unasked",
        "standing.rs",
        "Some((AttemptResult::Failed(_), _)) => Standing::Failed,",
        "",
    ),
    Mutant(
        5,
        "an apply with no result waits for nobody",
        "failure.rs",
        "Cause::Died | Cause::Stopped | Cause::StateRecovered",
        "Cause::StateRecovered",
    ),
    Mutant(6, "a job starts without a slot", "decide/jobs.rs", "open.admitted && is_due", "is_due"),
    Mutant(
        6,
        "previews may take every slot",
        "admission.rs",
        "(limit - limit.div_ceil(4))",
        "limit",
    ),
    Mutant(9, "a preview passes the gate", "job/gate.rs", "self.order.only_plans() || ", ""),
    Mutant(
        10,
        "an approval covers any plan",
        "job/gate.rs",
        "(approval.plan.digest != *digest)",
        "false",
    ),
    Mutant(10, "a preview covers any plan", "job/gate.rs", " if preview.digest == *digest", ""),
    Mutant(
        10,
        "a preview counts though shown after the merge",
        "decide/previews/publish.rs",
        "phase == Some(Phase::Open)",
        "phase.is_some()",
    ),
]


def violation(mutant: Mutant) -> str:
    """What the simulation says with this mistake in place."""
    file = COPY / "shared/core/src" / mutant.file
    source = file.read_text()
    file.write_text(source.replace(mutant.right, mutant.wrong))
    command = ["cargo", "test", "--release", "--package", "weir-core", "--test", "simulation"]
    settings = {"CARGO_TARGET_DIR": str(COPY / "target"), "WEIR_SEEDS": "2000"}
    ran = subprocess.run(
        command, cwd=COPY, env=os.environ | settings, capture_output=True, text=True, check=False
    )
    file.write_text(source)
    found = re.search(rf"invariant {mutant.invariant}: .*", ran.stdout)
    return found[0] if found else f"not caught: {(ran.stdout or ran.stderr)[-600:]}"


def main() -> int:
    """With --check, it only sees that each mutant still fits the code."""
    for mutant in MUTANTS:
        if (PROJECT / "shared/core/src" / mutant.file).read_text().count(mutant.right) != 1:
            sys.exit(
                f"{mutant.file} no longer has `{mutant.right}` once; bring this mutant up to date"
            )
    if "--check" in sys.argv:
        return 0
    for name in ["cli", "functions", "runner", "shared"]:
        shutil.rmtree(COPY / name, ignore_errors=True)
        shutil.copytree(PROJECT / name, COPY / name, copy_function=shutil.copy)
    for name in ["Cargo.toml", "Cargo.lock"]:
        shutil.copy(PROJECT / name, COPY)
    missed = 0
    for mutant in MUTANTS:
        said = violation(mutant)
        missed += not said.startswith("invariant")
        print(f"{mutant.mistake:<48}{said}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
