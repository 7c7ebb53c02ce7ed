"""`make sandbox`: keeps a sandbox up, and prints what its subscriber receives."""

import contextlib
import shlex
import time

from sandbox import inbox, terminal
from sandbox.deployment import Bound, Deployment
from sandbox.layout import TOOLS
from sandbox.worktree import remote_url

_ANY_STATE = {"state_locations": ["s3://*/*"], "lock_tables": ["terraform-locks"]}
_REPOSITORIES = [
    Bound("playground", "github", _ANY_STATE),
    Bound("gated", "codecommit", _ANY_STATE | {"approval": "manual"}),
]

_USAGE = """
The sandbox is up. In another terminal, push any repository to either remote:

  git push {playground} HEAD:refs/heads/main
      on GitHub; applies at once
  git push {gated} HEAD:refs/heads/main
      on CodeCommit; waits for `weir approve`

Then point `weir`, `aws` and `tofu` at it:

  . {directory}/env
  weir status --repository playground
  aws s3 ls

That file sets:

{settings}
Alerts and events appear below. Ctrl-C ends the sandbox and deletes all that it holds.
"""


def _settings(deployment: Deployment) -> str:
    variables = deployment.cloud.loopback_environment() | deployment.users["approver"]
    variables["TF_CLI_CONFIG_FILE"] = str(TOOLS / "tofurc")
    lines = ["unset AWS_PROFILE AWS_SESSION_TOKEN"]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    lines += [f'export PATH={shlex.quote(str(TOOLS / "bin"))}:"$PATH"']
    return "".join(f"  {line}\n" for line in lines)


def _serve(deployment: Deployment) -> None:
    cloud = deployment.cloud
    cloud.client("iam").attach_user_policy(
        UserName="approver", PolicyArn="arn:aws:iam::aws:policy/AdministratorAccess"
    )
    settings = _settings(deployment)
    (cloud.directory / "env").write_text(settings)
    remotes = {each.name: remote_url(cloud, each.host, each.name) for each in _REPOSITORIES}
    print(_USAGE.format(directory=cloud.directory, settings=settings, **remotes), flush=True)

    events_seen = alerts_seen = 0
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            events, alerts = inbox.events(deployment), inbox.alerts(deployment)
            for event in events[events_seen:]:
                detail = event["detail"]
                target = detail.get("job", {}).get("target", "")
                terminal.say(f"{event['detail-type']}: {detail['repository']} {target}")
            for alert in alerts[alerts_seen:]:
                print(f"\n{alert}\n", flush=True)
            events_seen, alerts_seen = len(events), len(alerts)
            time.sleep(1)


terminal.main(_REPOSITORIES, _serve)
