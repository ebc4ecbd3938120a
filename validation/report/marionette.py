"""A headless Firefox, driven by its own protocol, Marionette."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from validation.report.browser import TIMEOUT_MS, program_of

# It takes a free port on loopback, and looks up no host.
PREFERENCES: dict[str, int | str] = {"marionette.port": 0, "network.dns.disabled": True}
AWAIT = """const [argument, done] = arguments;
Promise.resolve().then(() => (%s)(argument))
  .then((value) => done({ value }), (error) => done({ error: `${error}` }));"""


class Firefox(ExitStack):
    def __init__(self, profile: Path, preferences: dict[str, int | str]) -> None:
        super().__init__()
        settings = (PREFERENCES | preferences).items()
        lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings]
        (profile / "user.js").write_text("".join(lines))
        flags = ["--headless", "--no-remote", "--marionette", "--remote-allow-system-access"]
        with ExitStack() as started:
            command = [program_of("firefox"), *flags, "--profile", str(profile)]
            quiet = subprocess.DEVNULL
            process = started.enter_context(subprocess.Popen(command, stdout=quiet, stderr=quiet))
            started.callback(process.kill)
            address = ("127.0.0.1", await_port(profile / "MarionetteActivePort", process))
            connection = socket.create_connection(address, 2 * TIMEOUT_MS / 1000)
            self.stream = started.enter_context(started.enter_context(connection).makefile("rwb"))
            self.receive()
            self.command("WebDriver:NewSession", timeouts={"script": TIMEOUT_MS})
            self.push(started.pop_all())

    def receive(self) -> Any:
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox has ended"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def command(self, name: str, **parameters: object) -> Any:
        text = json.dumps([0, 0, name, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(text), text))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, f"{name}: {error}"
        return result

    def evaluate(self, function: str, argument: object = None, *, in_window: bool = False) -> Any:
        """Calls a function in the page, or else in the browser's window round it."""
        self.command("Marionette:SetContext", value="chrome" if in_window else "content")
        call = {"script": AWAIT % function, "args": [argument]}
        answer = self.command("WebDriver:ExecuteAsyncScript", **call)["value"]
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def open(self, url: str) -> None:
        self.command("Marionette:SetContext", value="content")
        self.command("WebDriver:Navigate", url=url)


def await_port(file: Path, process: subprocess.Popen[bytes]) -> int:
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while not (file.exists() and file.read_text()):
        assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
        time.sleep(0.05)
    return int(file.read_text())
