"""The alerts and events that the sandbox's subscriber has received."""

import fcntl
import json
from dataclasses import dataclass
from typing import Any

from sandbox.deployment import Deployment


@dataclass(frozen=True)
class Alert:
    subject: str
    message: str

    def __str__(self) -> str:
        return f"Subject: {self.subject}\n\n{self.message}"


def alerts(deployment: Deployment) -> list[Alert]:
    notifications = (body for body in _received(deployment) if "TopicArn" in body)
    return [Alert(body["Subject"], body["Message"]) for body in notifications]


def events(deployment: Deployment) -> list[dict[str, Any]]:
    return [body for body in _received(deployment) if "detail-type" in body]


def _received(deployment: Deployment) -> list[dict[str, Any]]:
    """Moves the queue's messages to a file, so that every process sees all of them."""
    sqs, url = deployment.cloud.client("sqs"), deployment.inbox_url
    with (deployment.cloud.directory / "inbox.jsonl").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        while batch := sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
            for message in batch:
                print(json.dumps(json.loads(message["Body"])), file=file)
                sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
        file.seek(0)
        return [json.loads(line) for line in file]
