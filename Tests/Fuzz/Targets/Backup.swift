@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

extension Target {
    static let backup = Target(name: "backup", parsers: [file, framePlaintext])
}

/// A backup with every sort of frame that is written today.
private struct Sample {
    static let shared = Result { try Sample() }

    /// It has sealed nothing yet.
    let writer: BackupFormat.Writer
    let frames: [BackupFrame]

    init() throws {
        let specimen = try Specimen.shared
        let state = ContentState(branch: Array(1...16), changes: 3)
        writer = try BackupFormat.Writer(
            rescue: RecoveryWrapper(specimen.personalHeader().rescue()).forBackup, protection: .tpm, state: state,
            root: BackupRoot(specimen.keys.account))
        // Nothing in a frame is random, since the corpus keeps the backups that earlier runs have sealed.
        let records = [nil, VersionEnd(time: 5, ending: .removed)].map {
            SealedRecord(id: 1, versionEnd: $0, head: Array(1...100), values: [Array(1...41), Array(1...51)])
        }
        frames = [
            .sealedRecords(records), .sealedDocument(DocumentID(bytes: Array(1...40)), nil, head: [1], start: [2]),
            .part("text".secret), .documentEnd(isWhole: true), .end(lineage: [state]),
        ]
    }
}

private func reader(of bytes: [UInt8], inPiecesOf size: Int = .max) throws -> BackupFormat.Reader {
    var rest = bytes[...]
    return try BackupFormat.Reader { count in
        let piece = rest.prefix(min(count, size))
        rest = rest.dropFirst(piece.count)
        return Array(piece)
    }
}

/// As it is in the hands of someone who has no key. The first byte sets the size of each read.
private let file = Parser {
    let sample = try Sample.shared.get()
    var writer = sample.writer
    return [[100] + writer.preamble + sample.frames.flatMap { writer.seal($0) }]
} check: { input in
    let sample = try Sample.shared.get()
    let file = Array(input.dropFirst())
    _ = BackupIdentity(ofBackupStartingWith: file.secret)
    try refusing(with: .badInput, .damaged, .wrongSecret, .unavailable) {
        var reader = try reader(of: file, inPiecesOf: Int(accepted(input.first)) + 1)
        let key = try reader.key(under: Specimen.shared.open(reader.rescue))
        for written in sample.frames {
            let read = try reader.next(with: key)
            try require(read.encoded.exposed == written.encoded.exposed, "frames come as written")
        }
    }
}

private func record(_ name: [UInt8], fields: [String] = [], size: Int = 1) -> [UInt8] {
    ByteWriter.bytes { writer in
        writer.u8(2)
        writer.bytes(name)
        writer.list(fields) { writer, field in
            writer.text(field)
            writer.bytes([UInt8](repeating: 0, count: size))
        }
    }
}

private let impossibleRecords = [
    record([]), record([0xff]), record([0x1b]), record([UInt8](repeating: 0x61, count: Limits.nameBytes + 1)),
    record([0x01, 0x61]), record([0x61], fields: ["\n"]), record([0x61], fields: ["twice", "twice"]),
    record([0x61], fields: (0...Limits.fieldsPerRecord).map(String.init)),
    record([0x61], fields: ["large"], size: Limits.fieldBytes + 1),
]

/// Anyone can make a backup for a recovery key of their own, and have the system agent restore it.
private let framePlaintext = Parser(findings: impossibleRecords) {
    let sample = try Sample.shared.get()
    let policy = ByteWriter.bytes { writer in
        writer.u8(1)
        writer.text(Policy().json(knownTo: 1))
        writer.text("tpm")
    }
    return try (sample.frames + [.factors(Specimen.shared.enrollments)]).map(\.encoded.exposed)
        + [policy, record([0x61], fields: ["password"])]
} check: { input in
    let frame = try refusing(with: .damaged, .badInput) { try ByteReader.decode(input.secret, BackupFrame.init(from:)) }
    if frame.belongs(inFormat: BackupFormat.version) {
        let again = try ByteReader.decode(frame.encoded, BackupFrame.init(from:))
        try require(again.encoded.exposed == frame.encoded.exposed, "a frame reads back")
    }
    switch frame {
    case .policy(let policy, _): try policy.checkLimits()
    case .record(let record):
        let length = record.storedFields.reduce(9 + record.storedName.bytes.count) {
            $0 + 8 + $1.name.bytes.count + $1.value.count
        }
        try require(length == input.count, "no field is dropped")
        try require(record.fields.count <= Limits.fieldsPerRecord, "a record's fields are bounded")
        try require(record.fields.allSatisfy { $0.value.count <= Limits.fieldBytes }, "a value is bounded")
        for name in [record.storedName] + record.storedFields.map(\.name) {
            try require(name.text.bytes == name.bytes && name.bytes.count <= Limits.nameBytes, "a name is short text")
            try require(
                !name.bytes.isEmpty && !name.text.unicodeScalars.contains(where: \.isControl), "a name is valid")
        }
    default: break
    }
}
