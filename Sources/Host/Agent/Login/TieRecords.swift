import Glibc
import MortiseCore
import MortiseWire
import Synchronization

/// Root's record of the accounts that are tied: a file for each, whose being there is all that the PAM module reads.
///
/// A record outlives its vault, so that destroying that is no way round a second factor. It ends with its account.
final class TieRecords: Sendable {
    /// What is known of an account's vault, as an empty file beside the records.
    enum Mark: String {
        /// It may hold ties of 0.1.0's, which have no record yet.
        case unimported
        /// Its account was deleted or renamed, so whoever has that name and UID now may be someone else.
        case orphaned
    }

    private struct Record {
        private static let version: UInt8 = 1

        /// Only such an account can be seen to end. A directory that is down may deny knowing one that it has.
        let isLocal: Bool
        /// When the previous list of accounts was written, as of the tie. Any other version is later than the tie.
        let previousListTime: Int64?
        /// An account that still has this is the same one, even if a copy of the machine has changed that time.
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
            // Under another name first, since the usual ending would make it some other account's record.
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

    /// Removes the record of each of `accounts` that has been deleted or renamed since its tie, even if another has
    /// since been made in its place. Returns those.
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
