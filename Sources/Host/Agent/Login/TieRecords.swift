import Glibc
import MortiseCore
import MortiseWire
import Synchronization

/// Root's records of the accounts that are tied, one file each. The PAM module checks only that the file exists.
///
/// A record outlives its vault, so that destroying the vault does not bypass a second factor. It ends with its account.
final class TieRecords: Sendable {
    /// A fact about an account's vault, stored as an empty file beside the records.
    enum Mark: String {
        /// The vault may hold ties made by 0.1.0, which have no record yet.
        case unimported
        /// The vault's account was deleted or renamed, so whoever has that name and UID now may be someone else.
        case orphaned
    }

    private struct Record {
        private static let version: UInt8 = 1

        /// Only a local account's deletion can be detected. A directory that is down may deny an account that it has.
        let isLocal: Bool
        /// The modification time of /etc/passwd- when the tie was made. A different time means a later change.
        let previousListTime: Int64?
        /// An account that still has this salt is the same one, even if copying the machine has changed that time.
        let passwordSalt: String?

        init(of account: Account) {
            isLocal = LocalAccounts.present?.accounts.contains(account) == true
            previousListTime = LocalAccounts.previous?.time
            passwordSalt = ShadowEntry(of: account)?.salt
        }

        init(from reader: inout ByteReader) throws {
            guard try reader.u8() == Self.version else { throw ByteReader.malformed }
            isLocal = try reader.flag()
            previousListTime = try reader.optional { try $0.i64() }
            passwordSalt = try reader.optional { try $0.text() }
        }

        func write(to writer: inout ByteWriter) {
            writer.u8(Self.version)
            writer.flag(isLocal)
            writer.optional(previousListTime) { $0.i64($1) }
            writer.optional(passwordSalt) { $0.text($1) }
        }
    }

    private let folder: String
    private let changing = Mutex(())

    init(layout: Layout) { folder = layout.ties }

    /// Lets every user's screen locker look for its own record, but list nothing.
    func makeFolder() throws {
        try Files.makeFolder(folder, mode: 0o711)
        let state = Files.parent(of: folder)
        guard let mode = try Files.status(of: state)?.st_mode, mode & 0o011 != 0o011 else { return }
        try systemCall("set the permissions of \(state)") { chmod(state, mode & 0o7777 | 0o011) }
    }

    /// Marks each of `owners` as `.unimported`, if this is the first start since 0.1.0, which kept no records.
    func beginImport(of owners: [Account]) throws {
        let begun = "\(folder)/imported"
        guard try !Files.exists(begun) else { return }
        for account in owners { try Files.touch(path(of: account, .unimported)) }
        try Files.touch(begun)
    }

    func has(_ mark: Mark, _ account: Account) -> Bool { (try? Files.exists(path(of: account, mark))) == true }

    func clear(_ mark: Mark, of account: Account) throws { try Files.remove(path(of: account, mark)) }

    func has(_ account: Account) -> Bool { (try? Files.exists(path(of: account))) == true }

    var accounts: [Account] { ((try? Files.names(in: folder)) ?? []).compactMap(Account.init(slot:)) }

    func add(_ account: Account) throws {
        try makeFolder()
        try changing.withLock { _ in
            // The draft has a fixed name, since adding a suffix to the record's name could give another account's.
            let draft = "\(folder)/draft"
            try Files.replace(draft, with: ByteWriter.secret(Record(of: account).write))
            try Files.rename(draft, to: path(of: account))
            for mark in [Mark.unimported, .orphaned] { try clear(mark, of: account) }
        }
    }

    func remove(_ account: Account) throws {
        try changing.withLock { _ in
            try clear(.unimported, of: account)
            try Files.remove(path(of: account))
        }
    }

    /// Removes the record of each of `accounts` that was deleted or renamed since its tie, even if a new account has
    /// taken its name and UID. Returns the accounts whose records it removed.
    func removeEnded(among accounts: [Account]) -> [Account] {
        guard !accounts.isEmpty else { return [] }
        return changing.withLock { _ in
            let present = LocalAccounts.present
            let previous = LocalAccounts.previous
            return accounts.filter { account in
                guard let contents = try? Files.read(path(of: account), upTo: 1024),
                    let record = try? ByteReader.decode(contents, Record.init(from:)), record.isLocal
                else { return false }
                var wasMadeAgain: Bool {
                    previous?.accounts.contains(account) == false && previous?.time != record.previousListTime
                        && (record.passwordSalt == nil || record.passwordSalt != ShadowEntry(of: account)?.salt)
                }
                guard present?.accounts.contains(account) == false || wasMadeAgain else { return false }
                try? Files.touch(path(of: account, .orphaned))
                return (try? Files.remove(path(of: account))) != nil
            }
        }
    }

    private func path(of account: Account) -> String { "\(folder)/\(account.slot)" }

    private func path(of account: Account, _ mark: Mark) -> String { "\(folder)/\(mark.rawValue)-\(account.slot)" }
}
