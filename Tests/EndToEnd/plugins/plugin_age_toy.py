"""An age plugin that acts like a device with a PIN. It protects nothing: its stanza is the file key in the clear.

The folder $HOME/toy is the device. Files there set its behaviour, and it adds its process ID to `runs`.
"""

import base64
import os
import signal
import sys
import time
from pathlib import Path

DEVICE = Path.home() / "toy"


def receive():
    words = sys.stdin.readline().split()[1:]
    lines = [sys.stdin.readline().strip()]
    while len(lines[-1]) == 64:
        lines.append(sys.stdin.readline().strip())
    return words, base64.b64decode("".join(lines) + "==")


def send(command, body=b""):
    text = base64.b64encode(body).decode().rstrip("=")
    print(f"-> {command}", *(text[start : start + 64] for start in range(0, len(text) + 1, 64)), sep="\n", flush=True)
    return receive() if command != "done" else None


def wrap(commands):
    if "add-identity" in commands and (DEVICE / "needs-recipient").exists():
        return send("error identity 0", b"cannot encrypt to an identity")
    send("recipient-stanza 0 toy", commands["wrap-file-key"])


def unwrap(commands):
    if (DEVICE / "unplugged").exists():
        return send("error internal", b"no toy was found")
    if (DEVICE / "locked").exists():
        return send("error internal", b"the PIN is locked")
    if (DEVICE / "confirms").exists() and send("confirm eWVz bm8", b"Use the toy?")[0] != ["ok", "yes"]:
        return None
    if send("request-secret", b"Enter the toy's PIN:")[1] != (DEVICE / "pin").read_bytes():
        return send("error internal", b"wrong PIN")
    send("msg", b"touch the toy")
    if (DEVICE / "hangs").exists():
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        (DEVICE / "hanging").touch()
        time.sleep(120)
    send("file-key 0", commands["recipient-stanza"])


def main():
    with open(DEVICE / "runs", "a") as runs:
        print(os.getpid(), file=runs)
    commands = {}
    while "done" not in commands:
        words, body = receive()
        commands[words[0]] = body
    {"--age-plugin=recipient-v1": wrap, "--age-plugin=identity-v1": unwrap}[sys.argv[1]](commands)
    send("done")


main()
