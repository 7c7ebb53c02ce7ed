"""What the stories about faults share: the evidence, the timer's part, and one deploy to upset."""

import json
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
from botocore.exceptions import ClientError

from sandbox.deployment import Deployment
from sandbox.waiting import until
from scenarios.components import component, value

manual = pytest.mark.repository(approval="manual")


class Tally:
    """Every apply, as the tool itself notes it in a file that Weir knows nothing of.

    It takes a provisioner, so a preview of it would wait for a maintainer.
    """

    def __init__(self, repository):
        self._file = repository.cloud.shared / f"{repository.name}.applies"
        self._file.touch()

    def component(self, path, version, *blocks, **settings):
        """No plan of it is ever empty, so a second apply of one version shows too."""
        note = f"""
resource "terraform_data" "tally" {{
  triggers_replace = timestamp()

  provisioner "local-exec" {{
    command = "echo {path} {version} >> /shared/{self._file.name}"
  }}
}}
"""
        return component(path, note, value(version), *blocks, **settings)

    def read(self):
        return self._file.read_text().splitlines()


class Timer:
    """Does for one repository what the sweep does for all, each second and not each minute."""

    def __init__(self, repository):
        self._repository = repository
        self._deployment = Deployment(repository.cloud)
        self.open_pulls = set()

    def tick(self):
        name = self._repository.name
        self._deployment.hint(name)
        busy = {each["change"]["pull"] for each in self._repository.watches() if each["busy"]}
        for pull in busy | self.open_pulls:
            self._deployment.hint(name, pull)

    def until(self, what, probe):
        return until(what, lambda: probe() or self.tick(), seconds=600, pause=1)

    def settle(self):
        self.until(f"{self._repository.name} to settle", lambda: is_at_rest(self._repository))


def backdate(repository, key, *path, seconds):
    """Spares a wait by moving a stored time back, if it is there and nothing writes meanwhile."""
    s3 = repository.cloud.client("s3")
    where = {"Bucket": Deployment(repository.cloud).weir["store_bucket"], "Key": key}
    with suppress(ClientError, TypeError):
        stored = s3.get_object(**where)
        holder = document = json.load(stored["Body"])
        for step in path[:-1]:
            holder = holder[step]
        holder[path[-1]] = min(holder[path[-1]], int(time.time()) - seconds)
        s3.put_object(**where, Body=json.dumps(document), IfMatch=stored["ETag"])


def outwait_indexer(repository):
    """The conductor gives an indexer five and a half minutes."""
    head = f"ledgers/{repository.name}/head.json"
    backdate(repository, head, "head", "indexing", "sent", seconds=331)


@contextmanager
def all_of(*faults):
    with ExitStack() as stack:
        yield [stack.enter_context(fault) for fault in faults]


def is_at_rest(repository):
    """Nothing is due or running, and no build slot is still held."""
    return (
        repository.is_settled()
        and not repository.ledger_head().get("reports_due")
        and repository.name not in json.dumps(repository.document("admission.json"))
        and all(build["buildComplete"] for build in repository.builds())
    )


def kinds(repository):
    """Of its events. One that was sent again has the same id."""
    return list({event["id"]: event["kind"] for event in repository.events()}.values())


def report(repository):
    """The HTML report of the last commit; empty if there is none."""
    s3, bucket = repository.cloud.client("s3"), Deployment(repository.cloud).weir["store_bucket"]
    key = f"reports/{repository.name}/{repository.git('rev-parse', 'HEAD')}.html"
    with suppress(s3.exceptions.NoSuchKey):
        return s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode()
    return ""


class Story:
    """A change is pushed, waits for approval, and applies. Faults may alter only the timing."""

    def __init__(self, repository):
        self._repository = repository
        self._tally = Tally(repository)
        self.timer = Timer(repository)

    def push(self):
        self._repository.push(self._tally.component("app", "one"))

    def approve(self):
        repository = self._repository
        self.timer.settle()
        assert kinds(repository) == ["approval_needed"]
        assert (self._tally.read(), repository.state("app")) == ([], {})
        plan = repository.events()[0]["job"]["id"]
        # It waits for the conductor's answer, which may take the timer.
        with repository.start_weir("approve", "app", "--plan", plan, "--no-wait") as command:
            self.timer.until("the approval's answer", lambda: command.poll() is not None)
            assert command.returncode == 0, command.stderr.read()

    def finish(self):
        repository = self._repository
        self.timer.settle()
        assert (self._tally.read(), repository.output("app")) == (["app one"], "one")
        assert kinds(repository) == ["approval_needed", "plan_approved", "target_applied"]
        assert [len(job.builds) for job in repository.jobs()] == [1, 1]
        for format in ("text", "json", "chat"):
            assert len(repository.alerts(format)) == 1
        applied = repository.jobs()[-1].id
        until("the report of the apply", lambda: applied in report(repository))

    def tell(self):
        self.push()
        self.approve()
        self.finish()
