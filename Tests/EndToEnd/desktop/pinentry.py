"""A pinentry whose window is a connection to the test: it sends what it would show, and gets the person's reply."""

import json
import os
import socket
import sys
import urllib.parse

settings = {}
print("OK", flush=True)
for line in sys.stdin:
    assert len(line.encode()) <= 1000
    command, _, value = line.rstrip("\n").partition(" ")
    if command in ("GETPIN", "CONFIRM", "MESSAGE"):
        with socket.socket(socket.AF_UNIX) as window:
            window.connect(os.environ["PINENTRY_SCREEN"])
            window.sendall(json.dumps(settings | {"kind": command}).encode() + b"\n")
            typed = json.loads(window.makefile().readline() or "null")
        if typed is None:
            print("ERR 83886179 Operation cancelled <Pinentry>", flush=True)
            continue
        if typed:
            print("D", typed.replace("%", "%25"))
    settings[command] = urllib.parse.unquote(value)
    print("OK", flush=True)
