"""Faults on demand."""

import threading
from dataclasses import dataclass


@dataclass
class Fault:
    """Strikes at `point` when the text there holds all of `contains`, at most `times` times.

    A point is one of:

    - an IAM action, such as `s3:PutObject`: the call fails with `status` and `code`. The text is
      the caller's ARN, the path and the body.
    - `refuse-github`: the call fails with `status`; 403 and 429 say to retry after a second. The
      text is the method with the path, and the body.
    - `lose-answer`: a call to GitHub, CodeCommit or CodeBuild takes effect and then fails so. For
      the last two, the text is the action and the body.
    - `drop-webhook`, `drop-event`: it is not delivered. The text is its JSON.
    - `fail-provisioning`, `hold-build`, `double-build`: the build fails before it starts, waits
      in PROVISIONING until it is released, or is started twice. The text is the StartBuild request.
    """

    point: str
    contains: list[str]
    times: int | None = None
    status: int = 500
    code: str = "InternalError"
    strikes: int = 0


class Faults:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._faults: list[Fault] = []

    def add(self, fault: Fault) -> int:
        with self._lock:
            self._faults.append(fault)
            return len(self._faults) - 1

    def strikes(self, number: int) -> int:
        return self._faults[number].strikes

    def remove(self, number: int) -> None:
        with self._lock:
            self._faults[number].times = self._faults[number].strikes

    def strike(self, point: str, *text: bytes) -> Fault | None:
        with self._lock:
            for fault in self._faults:
                if fault.point != point or fault.strikes == fault.times:
                    continue
                if all(any(word.encode() in part for part in text) for word in fault.contains):
                    fault.strikes += 1
                    return fault
        return None
