"""Has a vendor's SDK send one request, or compares that with ours.

sdk_clouds.py send SPEC ORIGIN
sdk_clouds.py compare SPEC '[[THEIR_HEAD, THEIR_BODY], [OUR_HEAD, OUR_BODY]]'
"""

import contextlib
import json
import re
import sys
import urllib.parse

KEY, REGION, PROJECT = "dummy-key-123", "eu-west-1", "shop"
AWS = ("DUMMYID", "dummy", "dummy-session")


def send_claude(cloud, model, origin):
    import anthropic

    aws = dict(zip(["aws_access_key", "aws_secret_key", "aws_session_token"], AWS), aws_region=REGION)
    if cloud == "bedrock":
        client = anthropic.AnthropicBedrock(base_url=origin, **aws)
    elif cloud == "bedrock-mantle":
        client = anthropic.AnthropicBedrockMantle(base_url=f"{origin}/anthropic", **aws)
    elif cloud == "vertex":
        client = anthropic.AnthropicVertex(base_url=f"{origin}/v1", region=REGION, project_id=PROJECT, access_token=KEY)
    else:
        client = anthropic.AnthropicFoundry(base_url=f"{origin}/anthropic", api_key=KEY)
    messages = [{"role": "user", "content": [{"type": "text", "text": "Hi."}]}]
    with contextlib.suppress(anthropic.BadRequestError):
        client.messages.create(model=model, max_tokens=99, messages=messages, stream=True)


def send_gemini(model, origin):
    from google import genai
    from google.oauth2.credentials import Credentials

    client = genai.Client(
        vertexai=True, project=PROJECT, location=REGION, credentials=Credentials(KEY), http_options={"base_url": origin}
    )
    with contextlib.suppress(genai.errors.ClientError):
        list(client.models.generate_content_stream(model=model, contents="Hi.", config={"max_output_tokens": 99}))


def send_openai(cloud, model, origin):
    import openai
    from openai.providers import bedrock

    base_url = f"{origin}/openai/v1"
    if cloud == "foundry":
        client = openai.AzureOpenAI(base_url=base_url, api_key=KEY, api_version="v1")
    else:
        keys = dict(zip(["access_key_id", "secret_access_key", "session_token"], AWS))
        endpoint = "runtime" if cloud == "bedrock" else "mantle"
        client = openai.OpenAI(provider=bedrock(endpoint=endpoint, region=REGION, base_url=base_url, **keys))
    items = [{"role": "user", "content": [{"type": "input_text", "text": "Hi."}]}]
    messages = [{"role": "user", "content": "Hi."}]
    with contextlib.suppress(openai.BadRequestError):
        if "gpt" in model:
            client.responses.create(model=model, input=items, max_output_tokens=99, stream=True)
        else:
            client.chat.completions.create(model=model, messages=messages, max_completion_tokens=99, stream=True)


def parse(head, body):
    first, *lines = head.strip().split("\r\n")
    headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
    return first.split()[1], headers, body


def signature(target, headers, body):
    """What botocore makes of the request, at the time and with the headers that it says were signed."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    service, names = re.search(r"([\w-]+)/aws4_request, SignedHeaders=([^,]+)", headers["authorization"]).groups()
    signed = {name: headers[name] for name in names.split(";")}
    request = AWSRequest("POST", f"http://{headers['host']}{target}", signed, body.encode())
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*AWS), service, REGION)
    return signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)


def is_within(theirs, ours):
    """We may say more, such as cache marks."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return all(key in ours and is_within(value, ours[key]) for key, value in theirs.items())
    if isinstance(theirs, list) and isinstance(ours, list):
        return len(theirs) == len(ours) and all(map(is_within, theirs, ours))
    return theirs == ours


def compare(cloud, theirs, ours):
    (their_target, their_headers, their_body), (target, headers, body) = theirs, ours
    # Azure's v1 paths have no version or deployment, but its client is older and adds them.
    their_target = re.sub(r"\?api-version=v1$|/deployments/[^/]+", "", their_target)
    assert target.count("/") == their_target.count("/"), (their_target, target)
    assert urllib.parse.unquote(target) == urllib.parse.unquote(their_target), (their_target, target)

    if cloud.startswith("bedrock"):
        assert headers["authorization"].split(",")[0] == their_headers["authorization"].split(",")[0]
        assert headers["x-amz-security-token"] == their_headers["x-amz-security-token"]
        assert headers["authorization"].endswith(signature(*ours)), "the signature differs"
        assert their_headers["authorization"].endswith(signature(*theirs)), "the check is wrong"
    else:
        proofs = {name: value for name, value in headers.items() if KEY in value}
        assert proofs and proofs.items() <= their_headers.items(), (their_headers, proofs)

    their_body, body = json.loads(their_body), json.loads(body)
    # The SDK asks for a later version of the protocol than the one that we speak.
    assert ("anthropic_version" in body) == (their_body.pop("anthropic_version", None) is not None), body
    assert is_within(their_body, body), (their_body, body)
    assert all((key in body) == (key in their_body) for key in ["model", "stream"]), (their_body, body)


def main(action, spec, argument):
    cloud, model = spec.split(":", 1)
    if action == "compare":
        compare(cloud, *(parse(*request) for request in json.loads(argument)))
    elif "claude" in model:
        send_claude(cloud, model, argument)
    elif "gemini" in model:
        send_gemini(model, argument)
    else:
        send_openai(cloud, model, argument)


main(*sys.argv[1:])
