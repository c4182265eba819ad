"""The control socket, which stands in for the person's hands: one line in, one line out."""

import asyncio
import json

from authenticator import AlwaysUV, Lie
from ctap import Refusal, Status
from ctaphid import Port
from firmware import FIRMWARES
from sensor import NO_TOUCH, Finger


async def serve_control(port: Port, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        line = (await reader.readline()).decode().rstrip("\r\n")
        answer = await _obey(port, line)
    except (ValueError, Refusal, OSError) as error:
        answer = f"error: {error}"
    writer.write(answer.encode() + b"\n")
    writer.close()


async def _obey(port: Port, line: str) -> str:
    key = port.key
    match line.split(" ", 1):
        case ["unplug"]:
            port.unplug()
        case ["plug"]:
            await port.plug()
        case ["reset"]:
            key.reset()
        case ["touch", "on" | "off" as position]:
            key.sensor.hold(position == "on")
        case ["set-pin", pin]:
            key.pin.set(pin.encode())
        case ["demand-new-pin"]:
            key.pin.must_change = True
        case ["firmware", name] if name in FIRMWARES:
            key.firmware = FIRMWARES[name]
        case ["finger", finger]:
            key.sensor.finger = Finger(finger)
        case ["block-finger"]:
            key.sensor.fingerprint_retries = 0
        case ["pin-tries", tries]:
            key.pin.retries = int(tries)
        case ["always-uv", position]:
            key.always_uv = AlwaysUV(position)
        case ["no-touch", status] if int(status, 16) in NO_TOUCH:
            key.sensor.no_touch = Status(int(status, 16))
        case ["counter", "forwards" | "backwards" as direction]:
            key.counter_step = 1 if direction == "forwards" else -1
        case ["hang"]:
            port.is_hung = True
        case ["misbehave", lie]:
            key.lie = Lie(lie)
        case ["stats"]:
            return json.dumps(
                {
                    "requests": key.requests,
                    "blinks": key.sensor.blinks,
                    "touches": key.sensor.touches,
                    "pinAttempts": key.pin.attempts,
                    "pinRetries": key.pin.retries,
                    "cancels": port.cancels,
                    "waiting": key.sensor.is_waiting,
                }
            )
        case _:
            raise ValueError(f"unknown command {line!r}")
    return "ok"
