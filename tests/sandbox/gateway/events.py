"""Delivers AWS's own events by the deployed rules, since PutEvents refuses an `aws.*` source."""

import json
import logging
import uuid
from datetime import UTC, datetime

from sandbox.aws import root_client
from sandbox.gateway import emulator
from sandbox.gateway.faults import Faults
from sandbox.gateway.wire import Json
from sandbox.layout import ACCOUNT, REGION


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Events:
    def __init__(self, endpoint: str, faults: Faults) -> None:
        self._bus = root_client(endpoint, "events")
        self._sqs = root_client(endpoint, "sqs")
        self._faults = faults

    def emit(self, source: str, kind: str, resource: str, detail: Json) -> None:
        event = _envelope(source, kind, resource, detail, timestamp())
        for rule in self._bus.list_rules()["Rules"]:
            pattern = rule.get("EventPattern")
            if not pattern or rule["State"] != "ENABLED":
                continue
            if self._bus.test_event_pattern(EventPattern=pattern, Event=event)["Result"]:
                self._deliver(rule, event)

    def fire_schedules(self) -> None:
        """Fires every scheduled rule now, even a disabled one. MiniStack fires them on time."""
        # Weir looks for lost pull requests only at every fifth minute.
        now = datetime.now(UTC)
        time = f"{now.replace(minute=now.minute // 5 * 5):%Y-%m-%dT%H:%M:00Z}"
        for rule in self._bus.list_rules()["Rules"]:
            if rule.get("ScheduleExpression"):
                event = _envelope("aws.events", "Scheduled Event", rule["Arn"], {}, time)
                self._deliver(rule, event)

    def _deliver(self, rule: Json, event: str) -> None:
        if self._faults.strike("drop-event", event.encode()):
            return
        for target in self._bus.list_targets_by_rule(Rule=rule["Name"])["Targets"]:
            if not emulator.queue_admits_rule(target["Arn"], rule["Arn"]):
                logging.warning("%s is not a queue that admits %s", target["Arn"], rule["Name"])
                continue
            queue = self._sqs.get_queue_url(QueueName=target["Arn"].rpartition(":")[2])
            self._sqs.send_message(
                QueueUrl=queue["QueueUrl"], MessageBody=event, **target.get("SqsParameters", {})
            )


def _envelope(source: str, kind: str, resource: str, detail: Json, time: str) -> str:
    return json.dumps(
        {
            "version": "0",
            "id": str(uuid.uuid4()),
            "detail-type": kind,
            "source": source,
            "account": ACCOUNT,
            "time": time,
            "region": REGION,
            "resources": [resource],
            "detail": detail,
        }
    )
