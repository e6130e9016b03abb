"""Checks request bodies against the vendors' own types: sdk_types.py '[[PROTOCOL, BODY], ...]'."""

import collections.abc
import json
import sys
import types
import typing
from typing import Any

import typing_extensions as ext
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as google
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming


def problems(value: Any, kind: Any, path: str) -> list[str]:
    """Pydantic checks `Iterable` only lazily and lets unknown keys through, so this walks by itself."""
    origin, arguments = ext.get_origin(kind), ext.get_args(kind)
    if origin in (ext.Required, ext.NotRequired, ext.Annotated):
        return problems(value, arguments[0], path)
    if origin in (typing.Union, types.UnionType):
        return min((problems(value, option, path) for option in arguments), key=len)
    if origin in (typing.Literal, ext.Literal):
        return [] if value in arguments else [f"{path}: {value!r} is not in {arguments}"] * 9
    if ext.is_typeddict(kind) and isinstance(value, dict):
        fields = ext.get_type_hints(kind, include_extras=True)
        required = [key for key, it in fields.items() if ext.get_origin(it) is ext.Required]
        found = [f"{path}.{key}: missing" for key in required if key not in value]
        for key, item in value.items():
            found += problems(item, fields[key], f"{path}.{key}") if key in fields else [f"{path}.{key}: unknown"]
        return found
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence) and isinstance(value, list):
        return [it for at, item in enumerate(value) for it in problems(item, arguments[0], f"{path}[{at}]")]
    plain = {dict: dict, float: (int, float), int: int, str: str, bool: bool, object: object, type(None): type(None)}
    return [] if isinstance(value, plain.get(origin or kind, ())) else [f"{path}: not a {kind}"] * 99


def gemini(body: dict[str, Any]) -> None:
    """Google's models refuse unknown fields. Our made-up signatures are not base64, as theirs are."""
    text = json.dumps(body).replace("SIGNED-gemini-", "AAA")
    body = json.loads(text)
    for content in [*body.pop("contents"), body.pop("systemInstruction")]:
        google.Content.model_validate_json(json.dumps(content))
    for tool in body.pop("tools"):
        google.Tool.model_validate(tool)
    google.ToolConfig.model_validate(body.pop("toolConfig"))
    google.GenerationConfig.model_validate(body.pop("generationConfig"))
    assert not body, body


TYPES = {
    "openai-chat": CompletionCreateParamsStreaming,
    "openai-responses": ResponseCreateParamsStreaming,
    "anthropic": MessageCreateParamsStreaming,
}

for protocol, body in json.loads(sys.argv[1]):
    if protocol == "gemini":
        gemini(body)
        continue
    if protocol == "openai-chat":
        # OpenRouter's addition, which goes back only to a server that sent it.
        for message in body["messages"]:
            message.pop("reasoning_details", None)
    assert problems({**body, "misspelt": 1}, TYPES[protocol], ""), "the check cannot fail"
    found = problems(body, TYPES[protocol], protocol)
    assert not found, sorted(set(found))
