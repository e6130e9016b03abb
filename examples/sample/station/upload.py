"""Works out when to send a failed upload again."""

MAX_RETRIES = 7


def backoff_seconds(attempt: int) -> int | None:
    return 2**attempt if attempt < MAX_RETRIES else None
