"""Asks the kernel itself about encrypted folders, as linux/fscrypt.h lays its calls out."""

import contextlib
import fcntl
import os
import struct

SET_POLICY, GET_POLICY, ADD_KEY, REMOVE_KEY = 0x800C6613, 0xC0096616, 0xC0506617, 0xC0406618
BY_IDENTIFIER = 2
# Version 2, AES-256-XTS, AES-256-CTS, and names padded to 32 bytes. The key's identifier follows.
POLICY = bytes([2, 1, 4, 3, 0, 0, 0, 0])


def call(path, request, argument):
    handle, argument = os.open(path, os.O_RDONLY), bytearray(argument)
    try:
        fcntl.ioctl(handle, request, argument)
    finally:
        os.close(handle)
    return bytes(argument)


def identifier_of(folder):
    policy = call(folder, GET_POLICY, struct.pack("Q24x", 24))[8:]
    assert policy.startswith(POLICY)
    return policy[len(POLICY) :]


@contextlib.contextmanager
def encrypting(folder, key):
    """Encrypts an empty directory, which is open until the block ends."""
    identifier = call(folder.parent, ADD_KEY, struct.pack("I36xI36x", BY_IDENTIFIER, len(key)) + key)[8:24]
    call(folder, SET_POLICY, POLICY + identifier)
    yield
    call(folder.parent, REMOVE_KEY, struct.pack("I4x16s40x", BY_IDENTIFIER, identifier))
