"""What a cargo command would build or test, read from the workspace's own test programs."""

import argparse
import json
import subprocess
from collections.abc import Sequence
from functools import cache
from typing import Any

from validation.program import ROOT, TIMEOUT_S

# As in `.ci/run`, so that nothing is built again.
WHOLE_SUITE = ["cargo", "test", "--locked", "--workspace"]


def output(*command: str) -> str:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def workspace() -> Any:
    return json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))


@cache
def programs_of_tests() -> list[Any]:
    lines = output(*WHOLE_SUITE, "--no-run", "--message-format=json").splitlines()
    return [it for it in map(json.loads, lines) if it.get("executable") and it["profile"]["test"]]


def split(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Cargo's own arguments, which it must accept, and those that it hands on."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    output("cargo", *arguments[:end], "--help")
    parser = argparse.ArgumentParser(add_help=False)
    for option in ("--package -p", "--test", "--example", "--path"):
        parser.add_argument(*option.split(), action="append", default=[])
    parser.add_argument("--workspace", action="store_true")
    parser.add_argument("filters", nargs="*")
    return parser.parse_known_intermixed_args(arguments[1:end])[0], list(arguments[end + 1 :])


def examples() -> set[str]:
    targets = (target for package in workspace()["packages"] for target in package["targets"])
    return {it["name"] for it in targets if it["kind"] == ["example"]}


def selected_tests(own: argparse.Namespace, handed_on: list[str]) -> list[str]:
    """Those of the whole suite that a `cargo test` selects."""
    members = workspace()["workspace_members" if own.workspace else "workspace_default_members"]
    named = {it["id"] for it in workspace()["packages"] if it["name"] in own.package}
    assert len(named) == len(own.package), f"the workspace lacks one of {own.package}"
    found = []
    for program in programs_of_tests():
        is_chosen = not own.test or program["target"]["name"] in own.test
        if is_chosen and program["package_id"] in (named or members):
            listing = [program["executable"], "--list", *own.filters, *handed_on]
            ignored = output(*listing, "--ignored").splitlines()
            lines = output(*listing).splitlines()
            found += [it for it in lines if it.endswith(": test") and it not in ignored]
    return found
