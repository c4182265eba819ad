import Glibc
import MortiseCore

/// One version of /etc/passwd. Accounts from a directory service are not in it.
struct LocalAccounts {
    private static let path = "/etc/passwd"

    let accounts: Set<Account>
    /// When this version was written, in seconds since 1970.
    let time: Int64

    static var present: LocalAccounts? { LocalAccounts(file: path) }

    /// The version before the last change, which `useradd` and related tools keep.
    static var previous: LocalAccounts? { LocalAccounts(file: path + "-") }

    /// Nil if it cannot be read, or is only partly written.
    private init?(file: String) {
        guard let status = try? Files.status(of: file), let contents = try? Files.read(file, upTo: status.st_size)
        else {
            return nil
        }
        let text = contents.withExposedBytes { String(decoding: $0, as: UTF8.self) }
        accounts = Set(
            text.split(separator: "\n").compactMap { line in
                let fields = line.split(separator: ":", omittingEmptySubsequences: false)
                return fields.count > 2 ? uid_t(fields[2]).map { Account(name: String(fields[0]), uid: $0) } : nil
            })
        time = Int64(status.st_mtim.tv_sec)
        guard text.hasSuffix("\n"), accounts.contains(where: { $0.uid == 0 }) else { return nil }
    }
}
