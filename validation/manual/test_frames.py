"""The session on the protocol's page is played against gridloom, frame by frame."""

import socket
from concurrent.futures import ThreadPoolExecutor

from validation.manual.blocks import blocks
from validation.program import ROOT, TIMEOUT_S

PAGE = ROOT / "docs/bridges/network-protocol.md"
SCENARIO = """
duration = "10s"
traffic = [{ name = "p", from = "control", to = "plant", size = 100, start = "1s", every = "1h" }]
network.engine = "external"
network.node = [{ name = "control" }, { name = "plant" }]
network.external.address = "127.0.0.1:%d"
"""


def frames() -> list[tuple[str, str]]:
    """Who speaks, and the records."""
    [session] = [it.text for it in blocks(PAGE) if it.text.startswith("adapter:")]
    found = []
    for line in session.splitlines():
        if not line.startswith(" "):
            speaker, _, line = line.partition(":")
            found.append((speaker, ""))
        found[-1] = (found[-1][0], f"{found[-1][1]}{line.strip()}\n")
    return found


def test_gridloom_sends_the_frames_shown(gridloom):
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as thread:
        server.settimeout(TIMEOUT_S / 10)
        scenario = gridloom.write("study.toml", SCENARIO % server.getsockname()[1])
        gridloom.call("check", scenario)
        run = thread.submit(gridloom.run, scenario)
        with server.accept()[0] as connection, connection.makefile("rb") as incoming:
            for speaker, records in frames():
                if speaker == "adapter":
                    connection.sendall(len(records).to_bytes(4) + records.encode())
                else:
                    assert incoming.read(int.from_bytes(incoming.read(4))).decode() == records
    [message] = run.result().table("messages")
    assert message["received_s"] == "1.005123200"
