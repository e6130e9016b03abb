"""Plants one wrong line at a time in real packages, and keeps those that their own tests catch.

Usage: plant.py DIR, where DIR has the `packages` and `runners` of `fetch`. Each package's bugs go
to DIR/bugs/NAME.jsonl. The choice is seeded, and a package that has its file is skipped.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

BUGS_EACH = 25
SECONDS = 15
PYTEST = "/usr/bin/python3 -m pytest -q"
TAPE = "tape test/*.js"
CARGO = "cargo test --offline --tests"


class Package(NamedTuple):
    name: str
    command: str
    sources: list[str]


class Mutation(NamedTuple):
    file: str
    line: int
    right: str
    wrong: str


PACKAGES = [
    Package("semver", CARGO, ["src/*.rs"]),
    Package("sqlparse", PYTEST, ["sqlparse/**/*.py"]),
    Package("qs", TAPE, ["lib/*.js"]),
    Package("toolz", PYTEST, ["toolz/*.py"]),
    Package("version-compare", CARGO, ["src/*.rs"]),
    Package("strsim", CARGO, ["src/*.rs"]),
    Package("h11", f"{PYTEST} h11", ["h11/*.py"]),
    Package("fast-uri", TAPE, ["index.js", "lib/*.js"]),
    Package("shell-quote", TAPE, ["parse.js", "quote.js"]),
]

OPPOSITES = [
    (" == ", " != "),
    (" === ", " !== "),
    (" < ", " >= "),
    (" > ", " <= "),
    (" + ", " - "),
    (" += ", " -= "),
    (" and ", " or "),
    (" && ", " || "),
    (" is None", " is not None"),
    ("True", "False"),
    ("true", "false"),
]
SWAPS = [*OPPOSITES, *((new, old) for old, new in OPPOSITES), ("if not ", "if "), ("(!", "(")]


def mutations(root: Path, package: Package) -> list[Mutation]:
    """One for each line that has something to swap, in a seeded order."""
    chance = random.Random(package.name)
    found = []
    for path in sorted(path for pattern in package.sources for path in root.glob(pattern)):
        if "test" in path.name:
            continue
        source = re.split(r"#\[cfg\(test\)\]\n(?:#.*\n)*mod \w+ \{", path.read_text())[0]
        is_in_docstring = False
        for number, line in enumerate(source.split("\n"), start=1):
            is_in_docstring ^= line.count('"""') % 2 == 1
            if is_in_docstring or line.lstrip().startswith(("#", "//", "*", "/*", '"""')):
                continue
            swaps = [(old, new) for old, new in SWAPS if old in line]
            if swaps:
                wrong = line.replace(*chance.choice(swaps), 1)
                found.append(Mutation(str(path.relative_to(root)), number, line, wrong))
    chance.shuffle(found)
    return found


def run_tests(root: Path, package: Package, runners: Path) -> subprocess.CompletedProcess[str]:
    environment = {
        **os.environ,
        "PATH": f"{runners}/node_modules/.bin:{os.environ['PATH']}",
        "NODE_PATH": f"{runners}/node_modules",
        "PYTHONPATH": f"{runners}/python",
        "PYTHONDONTWRITEBYTECODE": "1",
        "RUST_BACKTRACE": "0",
    }
    # A wrong line can make a test loop, and grow as it does.
    command = f"ulimit -d 4000000; timeout {SECONDS} {package.command} 2>&1"
    return subprocess.run(
        ["sh", "-c", command],
        cwd=root,
        env=environment,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


def plant(folder: Path, package: Package) -> None:
    listing = folder / "bugs" / f"{package.name}.jsonl"
    if listing.exists():
        return
    bugs = []
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(shutil.copytree(folder / "packages" / package.name, Path(scratch, "root")))
        unchanged = run_tests(root, package, folder / "runners")
        if unchanged.returncode != 0:
            sys.exit(f"the tests of {package.name} fail as they are:\n{unchanged.stdout[-2000:]}")
        for mutation in mutations(root, package):
            path = root / mutation.file
            source = path.read_text()
            lines = source.split("\n")
            lines[mutation.line - 1] = mutation.wrong
            path.write_text("\n".join(lines))
            tests = run_tests(root, package, folder / "runners")
            path.write_text(source)
            # Neither a hang nor the compiler is a test that catches it.
            if tests.returncode in (0, 124) or "could not compile" in tests.stdout:
                continue
            output = tests.stdout.replace(str(root), "{root}")
            task = {"package": package.name, "command": package.command, "output": output}
            bugs.append(json.dumps(task | mutation._asdict()) + "\n")
            if len(bugs) == BUGS_EACH:
                break
    listing.parent.mkdir(exist_ok=True)
    listing.write_text("".join(bugs))
    print(f"{package.name}: {len(bugs)} bugs", file=sys.stderr)


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda package: plant(Path(sys.argv[1]).resolve(), package), PACKAGES))
