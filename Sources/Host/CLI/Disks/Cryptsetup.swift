import Glibc
import MortiseFolders
import MortiseSystem
import MortiseWire

/// Reads and changes one LUKS2 header through `cryptsetup`, each of whose changes is atomic.
///
/// Secrets reach it in files in memory. The command is linked statically, and so cannot load libcryptsetup.
struct Cryptsetup {
    /// Its exit status for a wrong passphrase.
    private static let noPermission: Int32 = 2
    /// More than LUKS2's largest metadata.
    private static let outputBytes = 8 << 20

    let device: String
    private let program: String

    /// Throws unless `path` is a LUKS2 volume that this user may change.
    init(device path: String) throws {
        guard let device = resolvedPath(path) else {
            throw MortiseError(.badInput, "There is no device \(path.quoted).", advice: "`lsblk --fs` lists the disks.")
        }
        guard access(device, R_OK | W_OK) == 0 else {
            throw MortiseError(.badInput, "You may not change \(path.quoted).", advice: "Run this with sudo.")
        }
        // An ordinary user's PATH lacks the folders in which it is installed.
        let folders =
            (environment("PATH") ?? "").split(separator: ":").filter { $0.hasPrefix("/") } + ["/usr/sbin", "/sbin"]
        let candidates: [String] = folders.map { "\($0)/cryptsetup" }
        guard let program = candidates.first(where: { access($0, X_OK) == 0 }) else {
            throw MortiseError(
                .unavailable, "cryptsetup is not installed.", advice: "Install the package cryptsetup-bin.")
        }
        self.device = device
        self.program = program
        guard try run(["isLuks", "--type", "luks2"]).status != 0 else { return }
        guard try run(["isLuks"]).status == 0 else {
            throw MortiseError(
                .badInput, "\(path.quoted) is not a LUKS volume.", advice: "`lsblk --fs` shows which are.")
        }
        throw MortiseError(
            .badInput, "\(path.quoted) is LUKS1, which has no tokens.",
            advice: "Back up its header, and convert it with `cryptsetup convert --type luks2`.")
    }

    func uuid() throws -> String {
        try require(["luksUUID"]).withExposedBytes { String(decoding: $0.prefix { !$0.isWhitespace }, as: UTF8.self) }
    }

    func header() throws -> LUKSHeader { try LUKSHeader(json: require(["luksDump", "--dump-json-metadata"])) }

    func accepts(_ passphrase: Secret, inKeyslot slot: Int? = nil) throws -> Bool {
        let only = slot.map { ["--key-slot", "\($0)"] } ?? []
        let words =
            ["open", "--test-passphrase", "--disable-external-tokens", "--disable-keyring"] + Self.reading(passphrase)
            + only
        let result = try run(words, input: passphrase)
        guard result.status == 0 || result.status == Self.noPermission else { throw failure(words, result.output) }
        return result.status == 0
    }

    func add(_ key: Secret, inKeyslot slot: Int, authorizedBy passphrase: Secret) throws {
        let file = try Descriptor(inMemoryHolding: key)
        let cost = ["--pbkdf", "pbkdf2", "--pbkdf-force-iterations", "\(LUKSHeader.iterations)"]
        try require(
            ["luksAddKey", "--batch-mode", "--key-slot", "\(slot)"] + Self.reading(passphrase) + cost,
            input: passphrase,
            file: file,
            after: [file.stablePath])
    }

    func add(token: JSON) throws { try require(["token", "import", "--json-file", "-"], input: token.line) }

    func remove(keyslot slot: Int) throws { try require(["luksKillSlot", "--batch-mode"], after: ["\(slot)"]) }

    func remove(token id: Int) throws { try require(["token", "remove", "--token-id", "\(id)"]) }

    /// Without the size, cryptsetup grows its buffer a page at a time, and a large key file takes most of a minute.
    private static func reading(_ passphrase: Secret) -> [String] {
        ["--key-file", "-", "--keyfile-size", "\(passphrase.count)"]
    }

    @discardableResult
    private func require(_ words: [String], input: Secret? = nil, file: Descriptor? = nil, after: [String] = []) throws
        -> Secret
    {
        let result = try run(words, input: input, file: file, after: after)
        guard result.status == 0 else { throw failure(words, result.output) }
        return result.output
    }

    private func run(_ words: [String], input: Secret? = nil, file: Descriptor? = nil, after: [String] = []) throws -> (
        output: Secret, status: Int32
    ) {
        var child = ChildProcess(words: [program] + words + [device] + after, inherited: file)
        child.input = try Descriptor(inMemoryHolding: input ?? Secret(copying: []))
        child.capturesErrors = true
        return try child.output(upTo: Self.outputBytes)
    }

    private func failure(_ words: [String], _ output: Secret) -> MortiseError {
        let text = output.withExposedBytes { String(decoding: $0.prefix(1024), as: UTF8.self) }
        return MortiseError(
            .failed,
            "`cryptsetup \(words[0])` failed on \(device.quoted): \(text.split(whereSeparator: \.isNewline).joined(separator: " "))",
            advice: "The disk's other keyslots are as they were. Mend that, and run the command again.")
    }
}
