"""The section "A backup"."""

from collections.abc import Iterator
from dataclasses import dataclass

from .contents import Contents
from .encoding import FORMAT, Fields, Malformed, i64, require, unpadded
from .primitives import Scope
from .wrapping import open_way, read_rescue

END, POLICY, RECORD, DOCUMENT, PART, DOCUMENT_END = 0, 1, 2, 4, 5, 6


@dataclass
class Backup:
    contents: Contents
    policy: str
    device: str


def open_frames(file: Fields, scope: Scope, key: bytes) -> Iterator[Fields]:
    number = 0
    while True:
        yield Fields(unpadded(scope.unseal(file.blob(), key, "backup frame", i64(number))))
        number += 1


def read_document(frames: Iterator[Fields]) -> bytes | None:
    parts: list[bytes] = []
    while True:
        with next(frames) as frame:
            sort = frame.u8()
            if sort == DOCUMENT_END:
                return b"".join(parts) if frame.flag() else None
            require(sort == PART, "a document is interrupted")
            parts.append(frame.blob())


def read_contents(frames: Iterator[Fields]) -> Contents:
    contents = Contents()
    while True:
        with next(frames) as frame:
            sort = frame.u8()
            if sort == END:
                return contents
            name = frame.text()
            if sort == RECORD:
                contents.records[name] = dict(frame.many(lambda: (frame.text(), frame.blob())))
            elif sort != DOCUMENT:
                raise Malformed("a frame is out of place")
            elif (document := read_document(frames)) is not None:
                contents.documents[name] = document


def read_backup(data: bytes, recovery_key: bytes) -> Backup:
    with Fields(data) as file:
        require(file.raw(16) == b"mortise backup\n\0", "this is no backup")
        require(file.u32() == FORMAT, "this is another format")
        rescue = read_rescue(file.blob())
        account_key, _ = open_way(rescue.scope, [rescue.recovery], {"recovery": recovery_key})
        frames = open_frames(file, rescue.scope, rescue.scope.unseal(rescue.payload, account_key, "backup key"))
        with next(frames) as first:
            require(first.u8() == POLICY, "the first frame is not the policy")
            policy, device = first.text(), first.text()
        return Backup(read_contents(frames), policy, device)
