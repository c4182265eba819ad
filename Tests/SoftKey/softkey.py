"""A software security key for tests. It protects nothing: its secrets lie in this process's memory."""

import argparse
import asyncio
import os
import signal
import socket
import sys
from functools import partial
from pathlib import Path

import saved_state
from authenticator import MODEL, Authenticator
from client_pin import ClientPin
from control import serve_control
from ctap import Refusal
from ctaphid import Port
from firmware import FIRMWARES
from sensor import Finger, Sensor


def control_path(path: Path) -> Path:
    return path.with_name(path.name + ".control")


async def serve(path: Path, key: Authenticator) -> None:
    parent = os.getppid()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # The mask is inherited, and the worker threads of a test runner block these.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, (signal.SIGTERM, signal.SIGINT))

    port = Port(path, key)
    controls = await asyncio.start_unix_server(partial(serve_control, port), control_path(path))
    try:
        await port.plug()
        print("ready", flush=True)
        # Polled, because the kernel's parent-death signal follows the thread that forked, which may end early.
        while not stop.is_set() and os.getppid() == parent:
            await asyncio.sleep(0.05)
    finally:
        port.unplug()
        controls.close()
        control_path(path).unlink(missing_ok=True)


def control(path: Path, command: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(str(control_path(path)))
        connection.sendall(command.encode() + b"\n")
        answer = connection.makefile(encoding="utf-8").readline().rstrip("\n")
    if not answer or answer.startswith("error"):
        sys.exit(answer or "error: the key did not answer")
    print(answer)


def make_key(arguments: argparse.Namespace) -> Authenticator:
    sensor = Sensor(arguments.touch_timeout, Finger.MATCH if arguments.fingerprint else Finger.NONE)
    firmware = FIRMWARES[arguments.firmware]
    protocols = arguments.pin_protocols or firmware.pin_protocols
    pin = ClientPin([int(version) for version in protocols.split(",")], sensor)
    pin.set(None if arguments.pin is None else arguments.pin.encode())
    has_hmac_secret = not arguments.no_hmac_secret
    return Authenticator(
        sensor, pin, firmware, model=arguments.model, has_hmac_secret=has_hmac_secret, hides=arguments.cred_protect
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    serving = actions.add_parser("serve", help="be a key")
    serving.add_argument("socket", type=Path)
    serving.add_argument("--pin", help="4 to 63 bytes")
    serving.add_argument("--pin-protocols", choices=["1", "2", "1,2", "2,1"], metavar="1,2")
    serving.add_argument("--firmware", choices=FIRMWARES, default="standard", help="whose habits to have")
    serving.add_argument("--fingerprint", action="store_true", help="verify the user on the key itself")
    serving.add_argument("--no-hmac-secret", action="store_true")
    serving.add_argument("--cred-protect", action="store_true", help="give every credential credProtect 3")
    serving.add_argument("--model", default=MODEL, help="up to 16 bytes, which are the AAGUID")
    serving.add_argument("--touch-timeout", type=float, default=30, metavar="SECONDS")
    serving.add_argument("--state", type=Path, metavar="FILE", help="keep the credentials here from run to run")
    controlling = actions.add_parser("control", help="do something to a running key")
    controlling.add_argument("socket", type=Path)
    controlling.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()

    try:
        if arguments.action == "serve":
            key = make_key(arguments)
            with saved_state.kept_in(arguments.state, key):
                asyncio.run(serve(arguments.socket, key))
        else:
            control(arguments.socket, " ".join(arguments.command))
    except (OSError, Refusal) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
