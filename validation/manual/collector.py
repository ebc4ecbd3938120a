"""Prints which tests each of some pytest commands selects. One process imports the peers once.

The input is a JSON list of the commands' arguments. The output's last line has, for each, its exit
status and its tests, each with whether it is marked `large`.
"""

import json
import sys

import pytest


class Selection:
    def __init__(self) -> None:
        self.tests: dict[str, bool] = {}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            name = f"{item.path}::{item.nodeid.partition('::')[2]}"
            self.tests[name] = item.get_closest_marker("large") is not None


def select(arguments: list[str]) -> tuple[int, dict[str, bool]]:
    selection = Selection()
    quietly = ["--collect-only", "-qqq", "-p", "no:cacheprovider"]
    return int(pytest.main([*arguments, *quietly], plugins=[selection])), selection.tests


if __name__ == "__main__":
    print(f"\n{json.dumps([select(it) for it in json.load(sys.stdin)])}")
