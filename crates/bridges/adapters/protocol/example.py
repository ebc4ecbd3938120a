#!/usr/bin/env python3
"""A whole network adapter: each datagram takes `delay_ns` (default 5 ms), and nodes can be cut off.

The protocol is in docs/bridges/network-protocol.md. SPDX-License-Identifier: MIT OR Apache-2.0
"""

import heapq
import os
import socket
import sys
from urllib.parse import quote

host, port = os.environ["GRIDLOOM_ADDRESS"].rsplit(":", 1)
connection = socket.create_connection((host, int(port)))
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
incoming = connection.makefile("rb")


def exchange(records: list[str]) -> list[list[str]]:
    """Sends a frame and reads the next, or exits if the run is over."""
    body = "".join(record + "\n" for record in records).encode()
    connection.sendall(len(body).to_bytes(4, "big") + body)
    frame = incoming.read(int.from_bytes(incoming.read(4), "big")).decode()
    if not frame or frame.startswith("finish"):
        sys.exit()
    return [line.split(" ") for line in frame.split("\n")[:-1]]


def refuse(record: list[str]) -> None:
    exchange(["error " + quote(f"unknown record: {' '.join(record)}")])


delay = 5_000_000
for record in exchange(["hello 1 example 1.0 udp losses disconnect"]):
    if record[:2] == ["option", "delay_ns"]:
        delay = int(record[2])
    elif record[0] not in ("start", "node"):
        refuse(record)

queue: list[tuple[int, int, str]] = []  # arrival, message, receiver
down: dict[str, str] = {}  # the node of each effect
outcomes: list[str] = []
events = 0
while True:
    reached = f"reached {queue[0][0] if queue else 'never'} {events}"
    advance, *requests = exchange([*outcomes, reached])
    now, horizon, outcomes = int(advance[1]), int(advance[2]), []
    for request in requests:
        match request:
            case ["send", message, sender, *_] if sender in down.values():
                outcomes.append(f"lost {now} {message} node_down {sender}")
            case ["send", message, _, receiver, *_]:
                heapq.heappush(queue, (now + delay, int(message), receiver))
            case ["begin", effect, "disconnect", node]:
                down[effect] = node
            case ["end", effect]:
                del down[effect]
            case _:
                refuse(request)
    while queue and queue[0][0] < horizon:
        now, number, receiver = heapq.heappop(queue)
        events += 1
        if receiver in down.values():
            outcomes.append(f"lost {now} {number} node_down {receiver}")
        else:
            outcomes.append(f"delivered {now} {number} 1 0")
            horizon = now + 1  # finish this instant, then let the agents answer
