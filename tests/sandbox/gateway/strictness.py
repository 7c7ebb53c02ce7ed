"""Refusals that AWS makes and MiniStack does not."""

import re

from sandbox.aws import root_client
from sandbox.gateway import emulator
from sandbox.gateway.emulator import Call
from sandbox.gateway.wire import AwsError, Response
from sandbox.layout import REGION


def check_request(call: Call, endpoint: str) -> None:
    match call.action:
        case "sts:AssumeRole":
            _assume_role(call)
        case "sns:Publish":
            _publish(call, endpoint)
        case "events:PutEvents" if len(call.request.body) >= 1 << 20:
            raise AwsError(400, "ValidationException", "Total size of the entries is too large.")
        case "s3:PutObject":
            _use_key(call, "kms:GenerateDataKey", _key_for_upload(call))
        case "ssm:GetParameter" if call.request.json.get("WithDecryption"):
            _use_key(call, "kms:Decrypt", emulator.parameter_key(call.request.json["Name"]))


def check_response(call: Call, response: Response) -> None:
    if call.action not in ("s3:GetObject", "s3:GetObjectVersion"):
        return
    if response.status == 404 and call.caller.access_key:
        # Only those who may list a key learn that it is missing.
        bucket, key = _object(call)
        context = {"s3:prefix": key}
        emulator.authorize(call.caller, "s3:ListBucket", f"arn:aws:s3:::{bucket}", context)
    elif call.request.method == "GET":
        key_id = response.headers.get("x-amz-server-side-encryption-aws-kms-key-id")
        _use_key(call, "kms:Decrypt", key_id)


def _assume_role(call: Call) -> None:
    parameter = call.request.parameter
    longest = 3600 if ":assumed-role/" in call.caller.arn else 43200
    valid = {
        "RoleSessionName": re.fullmatch(r"[\w+=,.@-]{2,64}", parameter("RoleSessionName"), re.A),
        "ExternalId": re.fullmatch(r"([\w+=,.@:/-]{2,1224})?", parameter("ExternalId"), re.A),
        "DurationSeconds": 900 <= int(parameter("DurationSeconds") or 3600) <= longest,
    }
    for name, holds in valid.items():
        if not holds:
            raise AwsError(400, "ValidationError", f"Invalid {name}: {parameter(name)}")


def _publish(call: Call, endpoint: str) -> None:
    subject = call.request.parameter("Subject")
    if len(subject) >= 100 or re.search(r"[\x00-\x1f\x7f-\x9f]", subject):
        raise AwsError(400, "InvalidParameter", "Invalid parameter: Subject")
    sns = root_client(endpoint, "sns")
    try:
        topic = sns.get_topic_attributes(TopicArn=call.request.parameter("TopicArn"))
    except sns.exceptions.ClientError:
        return
    for action in ("kms:GenerateDataKey", "kms:Decrypt"):
        _use_key(call, action, topic["Attributes"].get("KmsMasterKeyId"))


def _object(call: Call) -> tuple[str, str]:
    bucket, _, key = call.request.path.removeprefix("/").partition("/")
    return bucket, key


def _key_for_upload(call: Call) -> str | None:
    headers = call.request.headers
    # A request that names any encryption overrides the bucket's default.
    if "x-amz-server-side-encryption" in headers:
        return headers.get("x-amz-server-side-encryption-aws-kms-key-id")
    return emulator.bucket_key(_object(call)[0])


def _use_key(call: Call, action: str, reference: str | None) -> None:
    if key := emulator.customer_key(reference):
        context = {"kms:ViaService": f"{call.service}.{REGION}.amazonaws.com"}
        emulator.authorize(call.caller, action, key, context)
