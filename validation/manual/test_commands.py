"""Commands in prose, and in blocks that are only checked, are given to their programs' parsers."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from validation.manual import cargo_targets
from validation.manual.commands import (
    PROGRAMS,
    Command,
    arguments,
    is_in_script,
    lines_of,
    of_manual,
)
from validation.program import ROOT, TIMEOUT_S, Gridloom

COMMANDS = of_manual()
CI = ROOT / ".ci/run"
# A value for each placeholder that is not a name or a path.
VALUES = {"COMMAND": "run", "SHELL": "bash", "N": "1"}
# They need an idle machine, so CI leaves them out.
BENCHMARKS = str(ROOT / "validation/benchmarks")


def of(program: str) -> list[Command]:
    found = [it for it in COMMANDS if it.words[0] == program]
    assert found, f"the manual has no {program}"
    return found


def parser_error(gridloom: Gridloom, words: tuple[str, ...]) -> str:
    """The parser stops at `--help`, having refused anything wrong before it."""
    bare = (word.strip("[]…") for word in words)
    error = gridloom.call(*(VALUES.get(it, it) for it in bare), "--help", status=None).stderr
    # A sentence may end the command with an option, and leave its value out.
    return "" if error.startswith(f"error: a value is required for '{words[-1]} ") else error


def without_seeds(test: str) -> str:
    return re.sub(r"\d+\.\.\d+|(?<=[\[-])\d+(?=[]-])", "", test)


def check_run(gridloom: Gridloom, words: tuple[str, ...]) -> None:
    assert not parser_error(gridloom, words)
    assert words[0] == "run"
    gridloom.call("check", ROOT / words[1])


def test_gridloom_takes_each_of_its_commands(gridloom):
    errors = {str(it): parser_error(gridloom, it.words[1:]) for it in of("gridloom")}
    print(f"{len(errors)} commands")
    assert {command: error for command, error in errors.items() if error} == {}
    for command in of("gridloom"):
        if command.is_in_block:
            check_run(gridloom, command.words[1:])


@pytest.mark.parametrize("wrong", ["rnu", "run --baselin", "report a b", "sweep --seeds many"])
def test_gridloom_refuses_a_wrong_command(gridloom, wrong):
    assert parser_error(gridloom, tuple(wrong.split())).startswith("error")


@pytest.mark.slow(40)
def test_each_pytest_command_selects_tests_that_ci_runs():
    in_ci = [arguments(it)[1:] for it in lines_of(CI.read_text()) if it[0] == "pytest"]
    wrong = [("validation/manual", "-k", "no_such_test"), ("validation/manual", "--figure-s")]
    asked = list(dict.fromkeys([*in_ci, *wrong, *(it.words[1:] for it in of("pytest"))]))
    done = subprocess.run(
        [sys.executable, "-m", "validation.manual.collector"],
        input=json.dumps(asked),
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
        check=True,
    )
    selections = dict(zip(asked, json.loads(done.stdout.splitlines()[-1]), strict=True))
    assert all(selections[it][0] != 0 for it in wrong)
    known = {without_seeds(test) for it in in_ci for test in selections[it][1]}
    for command in of("pytest"):
        status, tests = selections[command.words[1:]]
        assert status == 0, f"{command} ends with {status}:\n{done.stderr}"
        assert "--large" in command.words or not all(tests.values()), f"{command} needs --large"
        others = {
            it for it in set(map(without_seeds, tests)) - known if not it.startswith(BENCHMARKS)
        }
        assert not others, f"{command} selects tests that CI does not"
    print(f"{len(of('pytest'))} commands")


@pytest.mark.slow(20)
def test_each_cargo_command_names_what_there_is(gridloom):
    assert is_in_script(cargo_targets.WHOLE_SUITE, CI)
    for command in of("cargo"):
        own, handed_on = cargo_targets.split(command.words[1:])
        assert set(own.example) <= cargo_targets.examples(), command
        assert all((ROOT / it / "Cargo.toml").is_file() for it in own.path), command
        if command.words[1] == "test":
            assert cargo_targets.selected_tests(own, handed_on), f"{command} selects nothing"
        elif command.words[1] == "run" and not own.example:
            check_run(gridloom, tuple(handed_on))
    nothing = cargo_targets.split(["test", "-p", "gridloom-network", "no_such_test"])
    assert not cargo_targets.selected_tests(*nothing)
    print(f"{len(of('cargo'))} commands")


def test_a_checked_block_has_nothing_that_goes_unchecked():
    assert [str(it) for it in COMMANDS if it.words[0] not in PROGRAMS] == []


def test_a_script_must_have_the_very_command(tmp_path: Path):
    script = tmp_path / "script"
    script.write_text('# pip install a\npip install \\\n  b c || exit\n"$other" -m pytest d\n')
    lines = ["pip install a", "pip install b", "pip install b c", "pytest d"]
    assert [is_in_script(it.split(), script) for it in lines] == [False, False, True, True]
