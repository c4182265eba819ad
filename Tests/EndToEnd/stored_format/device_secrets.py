"""What strong factors give for a state, worked out from their devices' own files, for the independent reader."""

import hmac
import json


def plugins_state(state):
    """Without the vault's ID, which Mortise puts first."""
    return state.partition(b"\0")[2]


def key_file(contents):
    """examples/keyfile, whose state starts with a salt."""
    return lambda state: hmac.digest(plugins_state(state)[:32], contents, "sha256")


def rolling_token(key):
    """examples/rolling, whose state starts with the next challenge."""
    return lambda state: hmac.digest(key, plugins_state(state)[:32], "sha256")


def security_key(saved):
    """A software key that has saved its credentials in this file. docs/security-keys.md lays out the state."""
    credentials = {bytes.fromhex(each["id"]): each for each in json.loads(saved.read_bytes())}

    def answer(state):
        is_verified, salt, length = state[1], state[2:34], int.from_bytes(state[98:100])
        if not (credential := credentials.get(state[100 : 100 + length])):
            return b""
        key = credential["secretWithUV" if is_verified else "secretWithoutUV"]
        return hmac.digest(bytes.fromhex(key), salt, "sha256")

    return answer
