"""Runs in the tools' Python, with a newer `cryptography`: encrypt|decrypt KEY CONTEXT, from stdin to stdout."""

import sys

from cryptography import cobblestone

direction, key, context = sys.argv[1:]
sort = {"encrypt": cobblestone.Cobblestone256Encryptor, "decrypt": cobblestone.Cobblestone256Decryptor}[direction]
cipher = sort(bytes.fromhex(key), bytes.fromhex(context))
sys.stdout.buffer.write(cipher.update(sys.stdin.buffer.read()) + cipher.finalize())
