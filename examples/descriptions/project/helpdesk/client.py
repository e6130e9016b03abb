"""Builds the request for a draft."""

MODEL_NAME = "quill-7b"
TIMEOUT_SECONDS = 40


def request(prompt: str) -> dict[str, str | int]:
    return {"model": MODEL_NAME, "prompt": prompt, "timeout": TIMEOUT_SECONDS}
