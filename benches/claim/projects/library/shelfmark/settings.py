"""Values that the librarians may change."""

LOAN_DAYS = 21
MAX_RENEWALS = 3
DATABASE_FILE = "loans.sqlite3"
DEFAULT_LANGUAGE = "Welsh"
DEBUG = False
