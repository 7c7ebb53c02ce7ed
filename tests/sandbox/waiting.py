"""Waiting on conditions."""

import time
from collections.abc import Callable

from sandbox.cloud import SandboxError


def until[T](
    what: str, probe: Callable[[], T | None], seconds: float = 240, pause: float = 0.2
) -> T:
    """Returns the first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise SandboxError(f"Waited {seconds:g} s for {what}.")
        time.sleep(pause)
    return found
