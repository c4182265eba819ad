import Glibc
import MortiseCore
import MortiseWire
import Synchronization

/// Root's record of the accounts that are tied: a file for each, whose being there is all that the PAM module reads.
///
/// A record outlives its vault, so that destroying that is no way round a second factor. It ends with its account.
final class TieRecords: Sendable {
    private struct Record {
        private static let version: UInt8 = 1

        /// Only such an account can be seen to end. A directory that is down may deny knowing one that it has.
        let isLocal: Bool
        /// When the previous list of accounts was written, as of the tie. Any other version is later than the tie.
        let previousListTime: Int64?

        init(of account: Account) {
            isLocal = LocalAccounts.present?.accounts.contains(account) == true
            previousListTime = LocalAccounts.previous?.time
        }

        init(from reader: inout ByteReader) throws {
            guard try reader.u8() == Self.version else { throw ByteReader.malformed }
            isLocal = try reader.flag()
            previousListTime = try reader.optional { try $0.i64() }
        }

        func write(to writer: inout ByteWriter) {
            writer.u8(Self.version)
            writer.flag(isLocal)
            writer.optional(previousListTime) { $0.i64($1) }
        }
    }

    private let folder: String
    private let changing = Mutex(())

    init(layout: Layout) { folder = layout.ties }

    /// Says that the ties in the vaults of 0.1.0, which kept no records, have theirs.
    private var importMark: String { "\(folder)/imported" }

    var isImported: Bool { (try? Files.exists(importMark)) == true }

    /// Lets every user's screen locker look for its own record, but list nothing.
    func makeFolder() throws {
        try Files.makeFolder(folder, mode: 0o711)
        let state = Files.parent(of: folder)
        guard let mode = try Files.status(of: state)?.st_mode, mode & 0o011 != 0o011 else { return }
        try systemCall("set the permissions of \(state)") { chmod(state, mode & 0o7777 | 0o011) }
    }

    func noteImported() throws { try Files.touch(importMark) }

    func has(_ account: Account) -> Bool { (try? Files.exists(path(of: account))) == true }

    var accounts: [Account] { ((try? Files.names(in: folder)) ?? []).compactMap(Account.init(slot:)) }

    func add(_ account: Account) throws {
        try makeFolder()
        try changing.withLock { _ in
            // Under another name first, since the usual ending would make it some other account's record.
            let draft = "\(folder)/draft"
            try Files.replace(draft, with: ByteWriter.secret(Record(of: account).write))
            try Files.rename(draft, to: path(of: account))
        }
    }

    func remove(_ account: Account) throws { try changing.withLock { _ in try Files.remove(path(of: account)) } }

    /// Removes the record of each of `accounts` that has been deleted or renamed since its tie, even if another has
    /// since been made in its place. Returns those.
    func removeEnded(among accounts: [Account]) -> [Account] {
        guard !accounts.isEmpty else { return [] }
        return changing.withLock { _ in
            let (present, previous) = (LocalAccounts.present, LocalAccounts.previous)
            return accounts.filter { account in
                guard let contents = try? Files.read(path(of: account), upTo: 64),
                    let record = try? ByteReader.decode(contents, Record.init(from:)), record.isLocal
                else { return false }
                let sinceTie = [present, previous?.time == record.previousListTime ? nil : previous]
                return sinceTie.contains { $0?.accounts.contains(account) == false }
                    && (try? Files.remove(path(of: account))) != nil
            }
        }
    }

    private func path(of account: Account) -> String { "\(folder)/\(account.slot)" }
}
