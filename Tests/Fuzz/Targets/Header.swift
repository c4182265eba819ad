@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

extension Target {
    static let header = Target(
        name: "header", parsers: [headerPlaintext, keyringPlaintext, recipientsPlaintext, rescue, wrapperPlaintext])
}

extension Specimen {
    private var headerContext: Context { generation.headerContext(binding: [1], protection: .tpm) }

    fileprivate var headers: [Header] {
        get throws {
            [try personalHeader(), try managedHeader()].flatMap { header in
                var former = header
                former.format = .one
                return [header, former]
            }
        }
    }

    func plaintext(of header: Header) throws -> [UInt8] {
        try accepted(headerKey.open(header.sealed(under: headerKey), in: headerContext)).exposed
    }

    func header(from plaintext: [UInt8]) throws -> Header {
        let sealed = headerKey.seal(plaintext.secret, in: headerContext)
        let row = SealedHeader(generation: generation, protection: .tpm, binding: [1], header: sealed, rescue: [])
        return try Header.open(row, with: headerKey).header
    }

    fileprivate var format1Keyring: [UInt8] {
        ByteWriter.bytes { writer in
            writer.secret(keys.index.secret)
            writer.text(Policy().json(knownTo: 1))
            writer.list(enrollments) { writer, new in
                writer.text(new.enrollment.kind.description)
                writer.bytes(new.enrollment.identity)
                writer.bytes(new.publicKey)
            }
            writer.secret(keys.provider.key.secret)
            writer.flag(false)
        }
    }

    fileprivate func keyring(sealed: [UInt8]) throws -> (keyring: Keyring, keys: VaultKeys) {
        try Keyring.open(sealed, with: keys.account, in: generation)
    }
}

extension Header {
    /// Makes the decisions that a locked vault makes from its header, none of which may trap.
    func judge(at now: ClockReading) throws {
        try policy.checkLimits()
        var header = self
        var window = window
        window?.advance(to: now, powered: now.uptime)
        try require(window?.staleness != nil || window?.left != .zero, "a vault with no time left is stale")
        _ = (window?.warning, ways, awaitsMainWay, try? rescue())
        for enrollment in enrollments {
            try require(enrollment.kdfParameters?.isWithinBounds != false, "stretching is bounded")
            try require(enrollment.attempts.wait(at: now) ?? .zero <= .seconds(3600), "no delay is over an hour")
            _ = (isOutdated(enrollment), threshold(of: enrollment))
            header.update(enrollment.id) { $0.attempts.charge(at: now) }
        }
        header.invalidateExhausted()
        header.distrustAsOlderCopy()
    }
}

private let headerPlaintext = Parser {
    try Specimen.shared.headers.map(Specimen.shared.plaintext)
} check: { input in
    let specimen = try Specimen.shared
    let header = try refusing(with: .damaged, .unavailable) { try specimen.header(from: input) }
    let again = try specimen.header(from: specimen.plaintext(of: header))
    try require(again.anchor == header.anchor && again.enrollments == header.enrollments, "a header reads back")
    try header.judge(at: specimen.now)
}

private let keyringPlaintext = Parser {
    let specimen = try Specimen.shared
    return try specimen.headers.map {
        try accepted(specimen.keys.account.open($0.keyring, in: specimen.generation.context(.keyring))).exposed
    } + [specimen.format1Keyring]
} check: { input in
    let specimen = try Specimen.shared
    let sealed = specimen.keys.account.seal(input.secret, in: specimen.generation.context(.keyring))
    // Its policy is read as a file is.
    let (keyring, keys) = try refusing(with: .damaged, .badInput, .unavailable) { try specimen.keyring(sealed: sealed) }
    let again = try specimen.keyring(sealed: keyring.sealed(under: keys))
    try require(
        again.keyring.policy.json == keyring.policy.json && again.keys.index.secret.matches(keys.index.secret),
        "a keyring reads back")
}

private let recipientsPlaintext = Parser {
    let specimen = try Specimen.shared
    let header = try specimen.personalHeader()
    let context = specimen.generation.context(.recipients, object: header.keyring)
    return [try accepted(specimen.keys.account.open(header.recipients, in: context)).exposed]
} check: { input in
    let keys = try Specimen.shared.keys
    let sealed = keys.account.seal(input.secret, in: keys.generation.context(.recipients, object: [1]))
    let list = try refusing(with: .damaged, .unavailable) { try Recipients(sealed: sealed, beside: [1], under: keys) }
    let again = try Recipients(sealed: list.sealed(beside: [1], under: keys), beside: [1], under: keys)
    try require(
        again.all.map(\.enrollment) == list.all.map(\.enrollment)
            && again.all.map(\.publicKey) == list.all.map(\.publicKey),
        "the recipients read back")
}

/// It is stored with no seal around it.
private let rescue = Parser {
    let stored = try Specimen.shared.personalHeader().rescue()
    var withSpares = try Specimen.shared.personalHeader()
    withSpares.policy.recoverWith = [Way(["card"])]
    withSpares.enrollments.append(
        Enrollment(id: "00000f", kind: "card", salt: Array(1...16), label: "Card", state: [1]))
    withSpares.update("00000f") { $0.spareWrapper = [2] }
    return [stored, try RecoveryWrapper(stored).forBackup.encoded, try withSpares.rescue()]
} check: { input in
    let specimen = try Specimen.shared
    let rescue = try refusing(with: .damaged) { try RecoveryWrapper(input) }
    try require(try RecoveryWrapper(rescue.encoded).encoded == rescue.encoded, "a rescue reads back")
    let account = try refusing(with: .damaged, .wrongSecret) { try specimen.open(rescue) }
    try require(
        account.secret.matches(specimen.keys.account.secret) && rescue.generation == specimen.generation,
        "a rescue gives the right key or none")
}

private let wrapperPlaintext = Parser {
    let specimen = try Specimen.shared
    let wrapper = Wrapper(shares: ["recovery": .fixed(1), "fido2+password": .fixed(2)])
    let sealed = try wrapper.sealed(to: specimen.pair.publicKey, for: specimen.recovery, in: specimen.generation)
    return [try accepted(specimen.pair.open(sealed)).exposed]
} check: { input in
    let specimen = try Specimen.shared
    var enrollment = specimen.recovery
    enrollment.wrapper = try KeyPair.seal(input.secret, to: specimen.pair.publicKey)
    let wrapper = try refusing(with: .damaged) {
        try Wrapper.open(enrollment, with: specimen.pair, in: specimen.generation)
    }
    try require(wrapper != nil, "damage never passes for a wrong secret")
}
