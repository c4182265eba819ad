@testable import MortiseCore

extension Target {
    static let backup = Target(name: "backup", parsers: [file, framePlaintext])
}

private typealias Frame = BackupFormat.Frame

/// A backup with every sort of frame.
private struct Sample {
    static let shared = Result { try Sample() }

    /// It has sealed nothing yet.
    let writer: BackupFormat.Writer
    let frames: [Frame]

    init() throws {
        let specimen = try Specimen.shared
        writer = try BackupFormat.Writer(header: specimen.personalHeader(), keys: specimen.keys)
        let values = [Name(normalizing: "password"): "x".secret, Name(normalizing: "url"): "example.org".secret]
        frames = [
            .policy(Policy(), .tpm), .record(PlainRecord(storedName: Name(normalizing: "café"), values: values)),
            .document(Name(normalizing: "deed")), .part("text".secret), .documentEnd(isWhole: true), .end,
        ]
    }

    private var firstFrame: Context {
        get throws { try Specimen.shared.generation.context(.backupFrame, object: ByteWriter.bytes { $0.i64(0) }) }
    }

    func plaintext(of frame: Frame) throws -> [UInt8] {
        var writer = writer
        return try accepted(writer.key.openPadded(Array(writer.seal(frame).dropFirst(4)), in: firstFrame)).exposed
    }

    func frame(from plaintext: [UInt8]) throws -> Frame {
        let sealed = writer.key.sealPadded(plaintext.secret, in: try firstFrame)
        var reader = try reader(of: writer.preamble + ByteWriter.bytes { $0.bytes(sealed) })
        return try reader.next(with: writer.key)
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
    let (sample, file) = (try Sample.shared.get(), Array(input.dropFirst()))
    _ = BackupOrigin(file.secret)
    try refusing(with: .badInput, .damaged, .wrongSecret, .unavailable) {
        var reader = try reader(of: file, inPiecesOf: Int(accepted(input.first)) + 1)
        let key = try reader.key(under: Specimen.shared.open(reader.rescue))
        for written in sample.frames {
            let read = try reader.next(with: key)
            try require(try sample.plaintext(of: read) == sample.plaintext(of: written), "frames come as written")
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
    record([0x61], fields: ["\n"]), record([0x61], fields: ["twice", "twice"]),
    record([0x61], fields: (0...Limits.fieldsPerRecord).map(String.init)),
    record([0x61], fields: ["large"], size: Limits.fieldBytes + 1),
]

/// Anyone can make a backup for a recovery key of their own, and have the system agent restore it.
private let framePlaintext = Parser(findings: impossibleRecords) {
    let sample = try Sample.shared.get()
    return try (sample.frames + [.factors(Specimen.shared.enrollments)]).map(sample.plaintext)
} check: { input in
    let sample = try Sample.shared.get()
    let frame = try refusing(with: .damaged, .badInput) { try sample.frame(from: input) }
    let written = try sample.plaintext(of: frame)
    try require(try sample.plaintext(of: sample.frame(from: written)) == written, "a frame reads back")
    switch frame {
    case .policy(let policy, _): try policy.checkLimits()
    case .record(let record):
        try require(written.count == input.count, "no field is dropped")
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
