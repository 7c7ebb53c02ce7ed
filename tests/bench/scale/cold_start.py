"""The webhook from process start to its first answer, against a Lambda of only its calls."""

import json
import subprocess
import time
import uuid
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

from bench.measure import Comparison, Run, typical
from bench.scale.growth import table
from bench.scale.rig import Rig
from sandbox import processes
from sandbox.cloud import SandboxError
from sandbox.deployment import Bound
from sandbox.layout import PROJECT, ROOT_CREDENTIALS

BOUND = Bound("cold")
ROUNDS = 25

_BASELINE = PROJECT / "target/lambda/empty/bootstrap"
_CALLS = Counter(["s3:GetObject", "ssm:GetParameter", "sqs:SendMessage"])


class _Runtime(ThreadingHTTPServer):
    """Lambda's runtime API, for one invocation. The emulator's would blur the time."""

    def __init__(self, event: bytes) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.event = event
        self.answers: Queue[tuple[float, bytes]] = Queue()
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: _Runtime
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send_response_only(200)
        self.send_header("Lambda-Runtime-Aws-Request-Id", str(uuid.uuid4()))
        self.send_header("Lambda-Runtime-Deadline-Ms", str(int(time.time() + 10) * 1000))
        self.send_header("Content-Length", str(len(self.server.event)))
        self.end_headers()
        self.wfile.write(self.server.event)

    def do_POST(self) -> None:
        """It gets no reply, so the process stays as it was."""
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.answers.put((time.perf_counter(), body))


class ColdStart(Comparison):
    def row(self) -> str:
        sides = ("An empty Lambda", typical(self.baseline)), ("The webhook", typical(self.weir))
        rows = [
            [
                name,
                f"{run.seconds * 1e3:.1f}",
                f"{run.cpu_seconds * 1e3:.1f}",
                f"{run.megabytes:.0f}",
            ]
            for name, run in sides
        ]
        verdict = f"{self.ratio():.2f}; goal {self.goal}{'' if self.met else ': MISSED'}"
        rows.append(["Ratio", verdict, f"{self.ratio('cpu_seconds'):.2f}", ""])
        return f"\n`{self.name}`:\n\n{table(['', 'Time, ms', 'CPU, ms', 'Memory, MB'], rows)}"


def _start(rig: Rig, program: Path, event: bytes) -> Run:
    rig.await_rest()
    rig.meter("read")
    with _Runtime(event) as runtime:
        variables = {
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{runtime.server_port}",
            "AWS_LAMBDA_FUNCTION_NAME": "weir-webhook",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "128",
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_LOG_FORMAT": "JSON",
            "WEIR_INSTALLATION": "weir",
            "WEIR_STORE": rig.bucket,
            "SECRET_NAME": rig.deployment.weir["github_parameters"]["webhook-secret"],
            "QUEUE_URL": rig.settings["queue_url"],
        }
        environment = rig.cloud.environment() | ROOT_CREDENTIALS | variables
        began = time.perf_counter()
        with subprocess.Popen([program], env=environment, stdout=subprocess.DEVNULL) as process:
            try:
                ended, answer = runtime.answers.get(timeout=30)
                used = processes.cpu_seconds(process.pid), processes.peak_megabytes(process.pid)
            except Empty:
                raise SandboxError(f"{program} gave no answer.") from None
            finally:
                process.kill()
                runtime.shutdown()
    made = (action for caller, action, _ in rig.meter("read")["calls"] if caller.endswith(":root"))
    if json.loads(answer).get("statusCode") != 202 or Counter(made) != _CALLS:
        raise SandboxError(f"{program} answered {answer!r}, or did not make exactly {_CALLS}.")
    return Run(ended - began, *used)


def run(rig: Rig, rounds: int = ROUNDS) -> ColdStart:
    if not _BASELINE.exists():
        raise SandboxError(f"{_BASELINE} is not built. Run `make bench BENCH=cold_start`.")
    rig.begin(BOUND, 1)
    with zipfile.ZipFile(PROJECT / "infra/dist/weir-webhook/bootstrap.zip") as package:
        webhook = Path(package.extract("bootstrap", rig.cloud.directory / "webhook"))
    webhook.chmod(0o755)
    event = rig.signed_push(BOUND.name)
    # The first round only brings both programs into the operating system's cache.
    pairs = [[_start(rig, each, event) for each in (_BASELINE, webhook)] for _ in range(rounds + 1)]
    baseline, weir = map(list, zip(*pairs[1:], strict=True))
    return ColdStart("cold_start", baseline, weir, goal=0.67)
