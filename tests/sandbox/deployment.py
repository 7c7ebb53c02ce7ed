"""Weir, deployed to the emulated cloud by a real `tofu apply`."""

import json
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from sandbox.cloud import Cloud, SandboxError, run
from sandbox.layout import GITHUB_OWNER, PROJECT, ROOT_CREDENTIALS, Host
from sandbox.waiting import until

MAX_BUILDS = 4
_APP_ID = "1001"


@dataclass(frozen=True)
class Bound:
    """A repository. Each of its `bindings` also has the fields of `binding`.

    `root/` fills in the roles and approvers that they leave out.
    """

    name: str
    host: Host = "github"
    binding: Mapping[str, object] = field(default_factory=dict)
    preview_branches: Sequence[str] = ()
    bindings: Sequence[Mapping[str, object]] = ({},)

    def variable(self) -> dict[str, object]:
        return {
            "github": f"{GITHUB_OWNER}/{self.name}" if self.host == "github" else None,
            "codecommit": self.name if self.host == "codecommit" else None,
            "preview_branches": self.preview_branches,
            "bindings": [{"approval": "auto", **self.binding, **own} for own in self.bindings],
        }


class Deployment:
    """What `deploy` left in a cloud. Any process can make one."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        outputs = json.loads((_root(cloud) / "terraform.tfstate").read_text())["outputs"]
        self.weir: dict[str, Any] = outputs["weir"]["value"]
        self.users: dict[str, dict[str, str]] = outputs["users"]["value"]
        self.inbox_url: str = outputs["inbox_url"]["value"]
        self.member: dict[str, Any] = outputs["member"]["value"]

    def environment(self, user: str = "approver") -> dict[str, str]:
        return self.cloud.environment() | self.users[user]

    def hint(self, repository: str, pull: int | None = None) -> None:
        """Sends the sweep's hint to the deploys or a pull request, and waits until it is taken."""
        hint = {"repository": repository, "change": {"pull": pull} if pull else None}
        sent = self.enqueue(f"{repository}/pull-{pull}" if pull else repository, json.dumps(hint))
        until("a hint to be taken", lambda: not self.cloud.control("is_queued", message=sent))

    def enqueue(self, group: str, body: str) -> str:
        """Sends the conductor a message, and returns its id."""
        sent = self.cloud.client("sqs").send_message(
            QueueUrl=self._hints_url,
            MessageBody=body,
            MessageGroupId=f"group/{group}",
            MessageDeduplicationId=secrets.token_hex(),
        )
        return str(sent["MessageId"])

    @cached_property
    def _hints_url(self) -> str:
        return str(self.cloud.client("sqs").get_queue_url(QueueName="weir-hints.fifo")["QueueUrl"])

    def drain(self) -> None:
        """Waits until the conductor has taken every hint."""
        sqs, url = self.cloud.client("sqs"), self._hints_url
        counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]

        def is_empty() -> bool:
            found = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=counts)["Attributes"]
            return all(found[count] == "0" for count in counts)

        until("the queue of hints to empty", is_empty)

    def sweep(self) -> None:
        """Fires the timer, and waits for the conductor to look at every repository."""
        self.cloud.control("sweep")
        self.drain()

    def rebind(self, repository: str, **fields: object) -> None:
        with self.settings() as settings:
            for binding in settings["repositories"][repository]["bindings"]:
                binding.update(fields)

    @contextmanager
    def settings(self) -> Iterator[dict[str, Any]]:
        """Changes fields that no policy depends on, as applying the module again would."""
        s3 = self.cloud.client("s3")
        where = {"Bucket": self.weir["store_bucket"], "Key": "settings.json"}
        stored = s3.get_object(**where)
        settings = json.load(stored["Body"])
        yield settings
        s3.put_object(**where, Body=json.dumps(settings), IfMatch=stored["ETag"])

    def webhook_secret(self) -> str:
        name = self.weir["github_parameters"]["webhook-secret"]
        parameter = self.cloud.client("ssm").get_parameter(Name=name, WithDecryption=True)
        return str(parameter["Parameter"]["Value"])


def deploy(
    cloud: Cloud, repositories: Iterable[Bound], settings: Mapping[str, object] | None = None
) -> Deployment:
    """Deploys the current module and zips. It may be called again with other repositories.

    `settings` are further variables of the module, such as `account_sets`.
    """
    if not (PROJECT / "infra/dist").is_dir():
        raise SandboxError("The functions are not built. Run `make build`.")
    bound = {}
    for repository in repositories:
        cloud.create_repository(repository.host, repository.name)
        bound[repository.name] = repository.variable()

    # Copies, so that sandboxes share no state or lock file, and no build changes a zip mid-apply.
    root = _root(cloud)
    is_first = not root.exists()
    shutil.copytree(Path(__file__).with_name("root"), root, dirs_exist_ok=True)
    module = cloud.directory / "infra"
    shutil.rmtree(module, ignore_errors=True)
    shutil.copytree(PROJECT / "infra", module, ignore=shutil.ignore_patterns(".terraform*"))
    variables = {"endpoint": cloud.endpoint, "max_builds": MAX_BUILDS, "repositories": bound}
    (root / "terraform.tfvars.json").write_text(json.dumps(variables | dict(settings or {})))

    environment = cloud.environment() | ROOT_CREDENTIALS
    run("tofu", "init", "-no-color", env=environment, cwd=root)
    # Most of the time goes to the provider's fixed waits, so let them all overlap.
    log = run(
        "tofu", "apply", "-no-color", "-auto-approve", "-parallelism=50", env=environment, cwd=root
    )
    (cloud.directory / "apply.log").write_text(log)

    deployment = Deployment(cloud)
    if is_first:
        _install_github_app(deployment)
    return deployment


def _root(cloud: Cloud) -> Path:
    return cloud.directory / "tests/sandbox/root"


def key_pair() -> tuple[str, str]:
    """A private key in the form that GitHub hands out, and its public key."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    return private.decode(), public.decode()


def _install_github_app(deployment: Deployment) -> None:
    private_key, public_key = key_pair()
    secret = secrets.token_hex(20)
    values = {"app-id": _APP_ID, "private-key": private_key, "webhook-secret": secret}
    for name, value in values.items():
        deployment.cloud.client("ssm").put_parameter(
            Name=deployment.weir["github_parameters"][name],
            Value=value,
            Type="SecureString",
            KeyId=deployment.weir["kms_key_arn"],
        )
    deployment.cloud.control(
        "register_app",
        app_id=_APP_ID,
        public_key=public_key,
        webhook_url=deployment.weir.get("webhook_url"),
        webhook_secret=secret,
    )
