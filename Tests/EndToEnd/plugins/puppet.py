#!/usr/bin/python3 -IS
"""A plugin that is sound until its script says otherwise, and that notes every call. `plugin_rig.py` installs it.

Installed as mortise-factor-KIND, it keeps its files in the folder KIND beside it.
"""

import base64
import hashlib
import json
import os
import signal
import sys
import time

OPERATION = sys.argv[1]
FOLDER = sys.argv[0].replace("mortise-factor-", "")
with open(f"{FOLDER}/script") as file:
    SCRIPT = json.load(file)
FLAW = SCRIPT.get("flaw")
STRENGTH = SCRIPT.get("strength", "strong")
SPELLINGS = {"raw": bytes, "hex": lambda data: data.hex().encode(), "base64": base64.b64encode}


def note(**facts):
    with open(f"{FOLDER}/notes", "a") as file:
        file.write(json.dumps({"operation": OPERATION} | facts) + "\n")


def send(words, value=None):
    print(words if value is None else f"{words} {base64.b64encode(value).decode() or '-'}", flush=True)


def fail(reason, text):
    send(f"fail {reason}", text.encode())
    sys.exit()


def decode(word):
    return b"" if word == "-" else base64.b64decode(word, validate=True)


def ask(verb, text):
    send(verb, text.encode())
    reply = sys.stdin.readline()
    note(reply=reply)
    return decode(reply.split()[1]) if reply.startswith("answer ") else None


def hang():
    """Outlasts every time-out, but not the test's files."""
    note(hanging=os.getpid())
    while os.path.exists(FOLDER):
        time.sleep(0.1)
    os._exit(1)


def on_sigterm(seconds):
    """Notes the signal, takes this long to withdraw, and exits."""

    def withdraw(*_):
        note(terminated=True)
        time.sleep(seconds)
        note(withdrawn=True)
        os._exit(0)

    signal.signal(signal.SIGTERM, withdraw)


def fork(own_group=False):
    if (child := os.fork()) == 0:
        while os.path.exists(FOLDER):
            time.sleep(0.1)
        os._exit(1)
    if own_group:
        os.setpgid(child, child)
    note(pid=child)


def flood(descriptor, text, times):
    with open(descriptor, "w", closefd=False) as stream:
        for _ in range(times):
            stream.write(text)


ACTS = {
    "send": send,
    "print": lambda text: print(text, file=sys.stderr, flush=True),
    "say": lambda text: send("say", text.encode()),
    "ask": ask,
    "fail": fail,
    "hang": hang,
    "on sigterm": on_sigterm,
    "listen": lambda: note(reply=sys.stdin.readline()),
    "fork": fork,
    "flood": flood,
    "close": lambda: os.closerange(0, 3),
    "exit": os._exit,
    "signal": lambda number: os.kill(os.getpid(), number),
}


def perform(cue):
    for act, *arguments in SCRIPT.get(cue, []):
        ACTS[act](*arguments)


def read_request():
    request = []
    for line in sys.stdin:
        request.append(line)
        if line == "go\n":
            break
        if FLAW == "crashes on unknown lines":
            assert line.split()[0] in "protocol vault user features interactive option existing state purpose".split()
    with open("/proc/self/environ") as file:
        environment = dict(entry.split("=", 1) for entry in file.read().split("\0") if entry)
    descriptors = [number for number in range(256) if os.path.exists(f"/proc/self/fd/{number}")]
    note(request=request, arguments=sys.argv[1:], environment=environment, descriptors=descriptors, folder=os.getcwd())
    note(identity=[os.getresuid(), os.getresgid(), sorted(os.getgroups())], leads=os.getsid(0) == os.getpid())
    return next((decode(line.split()[1]) for line in request if line.startswith("state ")), None)


def make_secret(salt):
    answer = b""
    if "prompt" in SCRIPT:
        answer = ask("ask-secret", SCRIPT["prompt"])
        if answer is None and FLAW == "asks again after cancel":
            answer = ask("ask-secret", SCRIPT["prompt"])
        if answer is None and FLAW != "goes on after cancel":
            fail("cancelled", "Cancelled.")
    if FLAW == "changes":
        salt = os.urandom(16)
    if FLAW == "repeats":
        salt = b""
    answer = b"" if FLAW == "ignores the answer" else answer or b""
    secret = answer if STRENGTH == "guessable" else hashlib.sha256(salt + answer).digest()[: SCRIPT.get("length")]
    note(secret=secret.hex())
    if "prints secret" in SCRIPT:
        os.write(2, b"the secret is " + SPELLINGS[SCRIPT["prints secret"]](secret) + b"\n")
    if FLAW == "prints the answer":
        os.write(2, b"the answer is " + answer + b"\n")
    return secret


note(pid=os.getpid(), parent=os.getppid())
perform(f"before {OPERATION}")
state = read_request()
perform(OPERATION)
if OPERATION == "describe":
    send("protocol 1")
    send("title", SCRIPT.get("title", "Puppet").encode())
    send(f"strength {STRENGTH}")
elif OPERATION == "enroll":
    salt = os.urandom(16)
    secret = make_secret(salt)
    state = salt + SPELLINGS[SCRIPT["stores secret"]](secret) if "stores secret" in SCRIPT else salt
    state += bytes(SCRIPT.get("padding", 0))
    note(state=base64.b64encode(state).decode())
    send("secret", secret)
    send("state", state)
elif len(state) < 16:
    assert FLAW != "crashes on damaged state"
    fail("error", "The state is damaged.")
elif OPERATION == "derive":
    send("secret", make_secret(state[:16]))
send("done")
perform(f"after {OPERATION}")
