"""Book numbers."""


class BadChecksumError(ValueError):
    """Raised when the last digit of an ISBN is wrong."""


def validate_isbn(text: str) -> str:
    digits = [int(c) for c in text if c.isdigit()]
    if sum(d * (3 if i % 2 else 1) for i, d in enumerate(digits)) % 10:
        raise BadChecksumError(text)
    return "".join(map(str, digits))
