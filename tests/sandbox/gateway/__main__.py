"""Usage: python -m sandbox.gateway DIRECTORY PORT SOCKET_DESCRIPTOR"""

import asyncio
import os
import signal
import sys
import threading
from pathlib import Path

from hypercorn.asyncio import serve
from hypercorn.config import Config

from sandbox.gateway.app import Gateway
from sandbox.layout import Layout


def end_with_owner() -> None:
    """However the owner ends, its end of stdin closes. Functions and builds share this group."""
    sys.stdin.buffer.read()
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    directory, port, descriptor = sys.argv[1:]
    threading.Thread(target=end_with_owner, daemon=True).start()
    config = Config()
    config.bind = [f"fd://{descriptor}"]
    # A server that closes a connection races with the client's next request on it.
    config.keep_alive_timeout = 24 * 3600
    config.keep_alive_max_requests = sys.maxsize
    asyncio.run(serve(Gateway(Layout(Path(directory), int(port))), config))


main()
