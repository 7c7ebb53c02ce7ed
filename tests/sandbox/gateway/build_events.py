"""CodeBuild's state-change event, whose shape is not the API's."""

from datetime import UTC, datetime

from sandbox.gateway.wire import Json


def state_change(build: Json) -> Json:
    """The detail of the event for a build that `Build.describe` described."""
    environment = build["environment"]
    information = {
        "timeout-in-minutes": float(build["timeoutInMinutes"]),
        "build-complete": build["buildComplete"],
        "build-start-time": _event_time(build["startTime"]),
        "environment": {
            "image": environment["image"],
            "type": environment["type"],
            "compute-type": environment["computeType"],
            "environment-variables": environment["environmentVariables"],
        },
    }
    if build["buildComplete"]:
        logs = build["logs"]
        information |= {
            "build-number": float(build["buildNumber"]),
            "logs": {"group-name": logs["groupName"], "stream-name": logs["streamName"]},
            "phases": [_event_phase(phase) for phase in build["phases"]],
        }
    # Events report TIMED_OUT and FAULT only as the status of a phase.
    status = build["buildStatus"]
    return {
        "build-status": "FAILED" if status in ("TIMED_OUT", "FAULT") else status,
        "project-name": build["projectName"],
        "build-id": build["arn"],
        "current-phase": build["currentPhase"],
        "current-phase-context": "[]",
        "version": "1",
        "additional-information": information,
    }


def _event_phase(phase: Json) -> Json:
    described = {"phase-type": phase["phaseType"], "start-time": _event_time(phase["startTime"])}
    if "endTime" not in phase:
        return described
    return described | {
        "phase-status": phase["phaseStatus"],
        "phase-context": ["{statusCode}: {message}".format(**each) for each in phase["contexts"]],
        "end-time": _event_time(phase["endTime"]),
        "duration-in-seconds": float(phase["durationInSeconds"]),
    }


def _event_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%b %-d, %Y %-I:%M:%S %p}"
