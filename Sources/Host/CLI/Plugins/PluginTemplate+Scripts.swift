extension PluginTemplate {
    static func python(_ name: String) -> String {
        #"""
        #!/usr/bin/env python3
        """A Mortise factor. A file of 32 random bytes stands in for your device: replace `respond` first."""

        import base64
        import hmac
        import os
        import sys
        from typing import NoReturn


        def respond(device: bytes, challenge: bytes) -> bytes:
            """The device's answer to a challenge: 32 bytes or more, the same each time, and not to be guessed."""
            if not os.path.isfile(device) or os.path.getsize(device) < 32:
                fail("absent", "The device is not here. Plug it in.")
            with open(device, "rb") as file:
                return hmac.digest(file.read(), challenge, "sha256")


        def send(line: str, *values: bytes) -> None:
            print(line, *(base64.b64encode(value).decode() or "-" for value in values), flush=True)


        def fail(reason: str, message: str) -> NoReturn:
            send(f"fail {reason}", message.encode())
            sys.exit()


        def decode(word: str) -> bytes:
            return b"" if word == "-" else base64.b64decode(word)


        request = [line.split() for line in iter(lambda: sys.stdin.readline() or "go\n", "go\n")]
        options = {words[1]: decode(words[2]) for words in request if words[:1] == ["option"]}
        # A state is a random challenge, and then the device's path. `existing` has those of other enrolments.
        states = [decode(words[1]) for words in request if words[:1] in (["state"], ["existing"])]

        if sys.argv[1] == "describe":
            # Take out `presence none` once your device needs a touch, a PIN or an approval.
            send("protocol 1\nstrength strong\npresence none\ntitle", b"\#(name)")
        elif sys.argv[1] == "enroll":
            if list(options) != ["device"] or not os.path.isabs(options["device"]):
                fail("error", "Its one option is the device's whole path: --option device=/path")
            if any(state[32:] == options["device"] for state in states):
                fail("error", "That device is enrolled already.")
            challenge = os.urandom(32)
            send("secret", respond(options["device"], challenge))
            send("state", challenge + options["device"])
        elif sys.argv[1] == "derive":
            send("secret", respond(states[0][32:], states[0][:32]))
        elif sys.argv[1] == "probe":
            if not os.path.isfile(states[0][32:]):
                fail("absent", "The device is not here.")
        elif sys.argv[1] != "forget":
            fail("error", "It does not know that operation.")
        send("done")
        """#
    }

    static func shell(_ name: String) -> String {
        #"""
        #!/bin/sh
        # A Mortise factor. A file of 32 random bytes stands in for your device: replace `respond` first.
        set -eu

        # The device's answer to the challenge: 32 bytes or more, the same each time, and not to be guessed.
        # Pass a secret only through pipes and builtins, since other users can see a program's arguments.
        respond() { { printf %s "$challenge" && cat "$device"; } | b2sum | cut -c 1-64; }

        send() { printf '%s %s\n' "$1" "$(printf %s "$2" | base64 -w0)"; }
        fail() { send "fail $1" "$2" && exit; }
        decode() { [ "$1" = - ] || printf %s "$1" | base64 -d | tr -d '\0'; }
        find_device() { [ -f "$device" ] && [ "$(wc -c <"$device")" -ge 32 ] || fail absent "The device is not here. Plug it in."; }

        # A state is a random challenge, a space, and the device's path.
        device='' challenge='' enrolled=''
        while read -r word first second _ && [ "$word" != go ]; do
            case $word in
            option)
                [ "$first" = device ] || fail error "Its one option is device."
                device=$(decode "$second")
                ;;
            state) state=$(decode "$first") && challenge=${state%% *} device=${state#* } ;;
            existing) state=$(decode "$first") && enrolled="$enrolled|${state#* }|" ;;
            esac
        done

        case $1 in
        describe)
            # Take out `presence none` once your device needs a touch, a PIN or an approval.
            printf 'protocol 1\nstrength strong\npresence none\n'
            send title \#(name)
            ;;
        enroll)
            case $device in /*) ;; *) fail error "Give the device's whole path: --option device=/path" ;; esac
            case $enrolled in *"|$device|"*) fail error "That device is enrolled already." ;; esac
            find_device
            challenge=$(head -c 24 /dev/urandom | base64)
            send secret "$(respond)"
            send state "$challenge $device"
            ;;
        derive) find_device && send secret "$(respond)" ;;
        probe) find_device ;;
        forget) ;;
        *) fail error "It does not know that operation." ;;
        esac
        echo "done"
        """#
    }
}
