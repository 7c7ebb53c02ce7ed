"""What `make sandbox` and `make demo` share."""

import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from sandbox.cloud import SandboxError, start
from sandbox.deployment import Bound, Deployment, deploy

_STARTED = time.monotonic()


def say(text: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _STARTED), 60)
    print(f"[{minutes}:{seconds:02}] {text}", flush=True)


def main(repositories: list[Bound], use: Callable[[Deployment], None]) -> NoReturn:
    """Deploys a sandbox, calls `use`, and ends it. Its folder stays only after an error."""
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    directory = Path(tempfile.mkdtemp(prefix="weir-sandbox-"))
    status = 0
    try:
        with start(directory) as cloud:
            say(f"The emulated AWS is at {cloud.endpoint}")
            say("Deploying infra/ with `tofu apply`; the provider's own waits take a minute")
            use(deploy(cloud, repositories))
    except SandboxError as error:
        sys.exit(f"error: {error}\nThe logs are in {directory}")
    except KeyboardInterrupt:
        status = 130
    shutil.rmtree(directory)
    say("Stopped the sandbox")
    sys.exit(status)
