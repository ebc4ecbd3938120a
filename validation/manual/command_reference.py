"""Writes the reference of the commands from the program's own help."""

import re

from validation.program import Gridloom

HEAD = """# Command reference

<!-- Made by validation/manual/command_reference.py. Edit the doc comments in src/cli instead. -->

This is what `gridloom --help` and `gridloom COMMAND --help` print.
"""
MARKER = "<!-- run by: validation/manual/test_references.py -->"


def page(gridloom: Gridloom) -> str:
    def block(*command: str) -> str:
        lines = gridloom.call(*command, "--help").stdout.splitlines()
        return "\n".join([MARKER, "```text", *(line.rstrip() for line in lines), "```\n"])

    commands = [it for it in re.findall(r"(?m)^  ([a-z]+) ", block()) if it != "help"]
    return "\n".join([HEAD, block(), *(f"## {it}\n\n{block(it)}" for it in commands)])
