"""Prints the request for one letter."""

import sys

from helpdesk.client import request
from helpdesk.settings import SIGNATURE

if __name__ == "__main__":
    print(request(f"Reply to this, signed {SIGNATURE}: {sys.argv[1]}"))
