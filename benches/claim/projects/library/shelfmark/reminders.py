"""Mail to borrowers."""

SMTP_HOST = "post.shelfmark.example"
REMINDER_SUBJECT = "Your book misses its shelf"


def greeting(name: str) -> str:
    # TODO(carys): translate the greeting
    return f"Dear {name},"
