"""Runs in the virtual machine: takes shell text from a serial port, runs it as root, and sends back what came of it."""

import json
import subprocess

with open("/dev/virtio-ports/commands", "r+b", buffering=0) as port:

    def send(answer: object) -> None:
        line = json.dumps(answer).encode() + b"\n"
        while line:
            line = line[port.write(line) :]

    send("ready")
    for request in port:
        result = subprocess.run(
            ["sh", "-ec", json.loads(request)], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        send([result.returncode, result.stdout, result.stderr])
