"""The section "A backup"."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .database import State, read_state
from .encoding import FORMATS, Fields, Malformed, i64, require, unpadded
from .primitives import CHUNK, TAG, Scope, derive
from .versions import Contents, End, open_document, open_record, read_end
from .wrapping import Secrets, WrongSecret, open_rescue, open_way, read_rescue

END, POLICY, PLAIN_RECORD, PLAIN_DOCUMENT, PART, DOCUMENT_END, RECORDS, DOCUMENT, APP_ITEM = 0, 1, 2, 4, 5, 6, 7, 8, 9


@dataclass
class Backup:
    contents: Contents
    policy: str
    device: str
    is_keyed: bool = True
    lineage: list[State] = field(default_factory=list)
    spare_ways: list[str] = field(default_factory=list)


def open_frames(file: Fields, scope: Scope, key: bytes) -> Iterator[Fields]:
    number = 0
    while True:
        yield Fields(unpadded(scope.unseal(file.blob(), key, "backup frame", i64(number))))
        number += 1


def read_parts(frames: Iterator[Fields]) -> list[bytes] | None:
    """None for a document that is not whole."""
    parts: list[bytes] = []
    while True:
        with next(frames) as frame:
            sort = frame.u8()
            if sort == DOCUMENT_END:
                return parts if frame.flag() else None
            require(sort == PART, "a document is interrupted")
            parts.append(frame.blob())


def optional_end(frame: Fields) -> End | None:
    return frame.optional(lambda: read_end(frame.i64(), frame.u8()))


def read_contents(frames: Iterator[Fields], scope: Scope, account_key: bytes) -> tuple[Contents, list[State]]:
    contents = Contents()
    while True:
        with next(frames) as frame:
            sort = frame.u8()
            if sort == END:
                lineage = []
                while not frame.at_end:
                    lineage.append(read_state(frame))
                contents.apps.check_collections()
                return contents, lineage
            if sort == APP_ITEM:
                contents.apps.add(account_key, frame.i64(), frame.i64(), frame.blob())
                continue
            if sort == RECORDS:
                while not frame.at_end:
                    row, end, head, values = frame.i64(), optional_end(frame), frame.blob(), []
                    while frame.flag():
                        values.append(frame.blob())
                    contents.add_record(*open_record(scope, account_key, row, head, values), end)
                continue
            require(sort == DOCUMENT, "a frame is out of place")
            id, end, head, start = frame.blob(), optional_end(frame), frame.blob(), frame.blob(56)
            if (parts := read_parts(frames)) is not None:
                require(all(len(part) % (CHUNK + TAG) == 0 for part in parts[:-1]), "a part splits a chunk")
                contents.add_document(*open_document(scope, account_key, id, head, start + b"".join(parts)), end)


def read_format_2(file: Fields, way: bytes | Secrets) -> Backup:
    with Fields(file.blob()) as fields:
        vault_id, recovery_salt, state = fields.blob(16), fields.blob(16), fields.optional(lambda: read_state(fields))
        _salt, is_keyed, device, rescue = fields.blob(16), fields.flag(), fields.text(), read_rescue(fields.blob())
    require((vault_id, recovery_salt) == (rescue.scope.vault_id, rescue.recovery.salt), "the rescue is another's")
    require((rescue.recipients, rescue.invalidated) == (None, None), "a backup has the other factors")
    account_key, keyring = open_rescue(rescue, way)
    root = derive("backup root", account_key) if is_keyed else b""
    frames = open_frames(file, rescue.scope, derive("backup frame key", root, file.data[: file.offset]))
    contents, lineage = read_contents(frames, rescue.scope, account_key)
    require(not lineage or lineage[0] == state, "the lineage does not end in the backup's state")
    return Backup(contents, keyring.policy, device, is_keyed, lineage, rescue.spare_ways)


def read_format_1(file: Fields, recovery_key: bytes) -> Backup:
    rescue = read_rescue(file.blob())
    account_key, _ = open_way(rescue.scope, [rescue.recovery], {"recovery": recovery_key})
    frames = open_frames(file, rescue.scope, rescue.scope.unseal(rescue.payload, account_key, "backup key"))
    with next(frames) as first:
        require(first.u8() == POLICY, "the first frame is not the policy")
        backup = Backup(Contents(), first.text(), first.text())
    while True:
        with next(frames) as frame:
            sort = frame.u8()
            if sort == END:
                return backup
            name = frame.text()
            if sort == PLAIN_RECORD:
                backup.contents.add_record(name, dict(frame.many(lambda: (frame.text(), frame.blob()))), None)
            elif sort != PLAIN_DOCUMENT:
                raise Malformed("a frame is out of place")
            elif (parts := read_parts(frames)) is not None:
                backup.contents.add_document(name, b"".join(parts), None)


def read_backup(data: bytes, way: bytes | Secrets) -> Backup:
    """`way` is the recovery key, or the secrets of a spare way."""
    with Fields(data) as file:
        require(file.raw(16) == b"mortise backup\n\0", "this is no backup")
        format = file.u32()
        require(format in FORMATS, "this is another format")
        if format == 2:
            return read_format_2(file, way)
        if not isinstance(way, bytes):
            raise WrongSecret("format 1 has no spare ways")
        return read_format_1(file, way)
