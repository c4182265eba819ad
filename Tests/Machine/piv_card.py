"""Enough of a PIV card for OpenSC, with a P-256 key in slot 9D. It goes into pcscd's virtual reader, vpcd."""

import datetime
import socket
from typing import BinaryIO

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding

PIN = "314159"
PORT = 35963
# That of no model that OpenSC knows, and so of none whose quirks it assumes.
ATR = bytes.fromhex("3b800181")
APPLICATION = bytes.fromhex("a000000308000010000100")
SELECT, GET_DATA, GET_RESPONSE, VERIFY, AUTHENTICATE = 0xA4, 0xCB, 0xC0, 0x20, 0x87
OK, NOT_FOUND, NOT_VERIFIED, WRONG_PIN, UNKNOWN = b"\x90\x00", b"\x6a\x82", b"\x69\x82", b"\x63\xc3", b"\x6d\x00"


def tagged(tag: int, value: bytes) -> bytes:
    length = bytes([len(value)]) if len(value) < 128 else b"\x82" + len(value).to_bytes(2)
    return bytes([tag]) + length + value


class Card:
    def __init__(self) -> None:
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.is_verified = False
        self.unsent = b""
        name, now = x509.Name.from_rfc4514_string("CN=Card"), datetime.datetime.now()
        certificate = x509.CertificateBuilder(name, name, self.key.public_key(), 1, now, now).sign(self.key, SHA256())
        holder = tagged(0x30, bytes(25)) + tagged(0x34, bytes(range(16)))
        self.objects = {
            bytes.fromhex("5fc102"): holder,
            bytes.fromhex("5fc10b"): tagged(0x70, certificate.public_bytes(Encoding.DER)) + tagged(0x71, b"\0"),
        }

    def answer(self, command: bytes) -> bytes:
        instruction, data = command[1], command[5 : 5 + command[4]] if len(command) > 5 else b""
        if instruction == VERIFY:
            if data:
                self.is_verified = data == PIN.encode().ljust(8, b"\xff")
            return OK if self.is_verified else WRONG_PIN
        if instruction == SELECT:
            if not data or not APPLICATION.startswith(data):
                return NOT_FOUND
            self.unsent = tagged(0x61, tagged(0x4F, APPLICATION[5:]) + tagged(0x79, tagged(0x4F, APPLICATION[:5])))
        elif instruction == GET_DATA:
            if data[2:] not in self.objects:
                return NOT_FOUND
            self.unsent = tagged(0x53, self.objects[data[2:]])
        elif instruction == AUTHENTICATE:
            if not self.is_verified:
                return NOT_VERIFIED
            point = ec.EllipticCurvePublicKey.from_encoded_point(self.key.curve, data[-65:])
            self.unsent = tagged(0x7C, tagged(0x82, self.key.exchange(ec.ECDH(), point)))
        elif instruction != GET_RESPONSE:
            return UNKNOWN
        wanted = (command[-1] if len(command) == 5 + len(data) + bool(data) else 0) or 256
        part, self.unsent = self.unsent[:wanted], self.unsent[wanted:]
        return part + (bytes([0x61, min(len(self.unsent), 256) % 256]) if self.unsent else OK)

    def serve(self, reader: socket.socket, incoming: BinaryIO) -> None:
        """Each message has its length before it. Those of one byte switch the power, or with 4 ask for the ATR."""
        while message := incoming.read(int.from_bytes(incoming.read(2))):
            if message == b"\4" or len(message) > 1:
                reply = ATR if message == b"\4" else self.answer(message)
                reader.sendall(len(reply).to_bytes(2) + reply)
            else:
                self.is_verified = False
            reader.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


if __name__ == "__main__":
    with socket.create_connection(("127.0.0.1", PORT)) as reader, reader.makefile("rb") as incoming:
        Card().serve(reader, incoming)
