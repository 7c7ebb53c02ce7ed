"""What the stories about previews share."""

import re

import pytest

from sandbox.layout import ACCOUNT
from sandbox.pull_request import PullRequest
from sandbox.waiting import until

BASE = {"README.md": "A pull request needs a branch to aim at."}
PLANNED, HELD, FAILED = " Plan: ", "Waiting for a maintainer", "The preview failed"
WAITING, DEPLOYED = "Waiting for approval", " Deployed "


def on_both_hosts(**binding):
    hosts = "github", "codecommit"
    marks = {host: pytest.mark.repository(host=host, **binding) for host in hosts}
    return pytest.mark.parametrize(
        "host", [pytest.param(host, marks=marks[host]) for host in hosts]
    )


def principal(host, name):
    return f"github:{name}" if host == "github" else f"arn:aws:iam::{ACCOUNT}:user/{name}"


def next_command(comment):
    return re.search(r"\*\*Next:\*\*.*\n\n```text\n(.+)\n", comment)[1]


def wait_reasons(repository):
    return [event["reason"]["kind"] for event in repository.events("Approval Needed")]


def open_held(repository, files, branch="topic"):
    """Opens a pull request, and returns it with its one build, which is held before it starts."""
    with repository.cloud.fault("hold-build", repository.name, times=1):
        pull = PullRequest(repository, files, branch)
        (job,) = until("a preview to start", pull.jobs)
    return pull, job.builds[0]


def await_stop(repository, build):
    def status():
        return next(each for each in repository.builds() if each["id"] == build["id"])[
            "buildStatus"
        ]

    until("the preview's build to be stopped", lambda: status() == "STOPPED")


def state_versions(deployment, repository):
    """Every write so far to the repository's managed states, their locks and their workspaces."""
    s3, bucket = deployment.cloud.client("s3"), deployment.weir["state_bucket"]
    pages = s3.get_paginator("list_object_versions").paginate(Bucket=bucket)
    versions = (each for page in pages for each in page.get("Versions", []))
    return {(each["Key"], each["VersionId"]) for each in versions if repository.name in each["Key"]}
