import Glibc
import MortiseCore
import MortiseWire

extension Store {
    /// Records in the audit log what a command did, and who ran it.
    func auditCommand(_ event: AuditEntry.Event, account: Name?, device: String = "", _ detail: String = "") throws {
        let caller = environment("SUDO_USER").map { ", sudo by \($0.quoted)" } ?? ""
        try audit(event, account: account, device: device, from: "command (uid \(getuid())\(caller))", detail)
    }

    /// Changes an account in one transaction.
    ///
    /// With single sign-on nobody runs `user add`, so with `mayBeNew` a missing account is created here.
    func changing<Result>(_ name: Name, mayBeNew: Bool = false, _ body: (Account) throws -> Result) throws -> Result {
        try sql.writing {
            if mayBeNew, !name.isOfGroup, try account(meantBy: name) == nil,
                try signInMethod(under: policy().policy) == .sso,
                try addAccount(name)
            {
                try auditCommand(.accountAdded, account: name)
            }
            return try body(lockAccount(requireAccount(name).name))
        }
    }

    /// Stores the changes that `gather` adds, over whatever version is there.
    func write<Result>(to name: Name, mayBeNew: Bool, gather: (AccountData, inout ChangeSet) throws -> Result) throws
        -> Result
    {
        try changing(name, mayBeNew: mayBeNew) { account in
            let accountData = AccountData(store: self, account: account)
            var changes = ChangeSet(for: accountData, by: AccountData.administrator)
            let result = try gather(accountData, &changes)
            _ = try changes.apply(to: accountData, seen: nil, under: policy(of: account).policy)
            if changes.count > 0 { try auditCommand(.write, account: account.name, changes.count.counting("change")) }
            return result
        }
    }

    /// Stores a document a part at a time, so that slow input holds no lock. A part that is not full is the last.
    func writeDocument(_ name: Name, to account: Name, isUndo: Bool = false, part: (_ offset: Int) throws -> Secret)
        throws
    {
        let upload = [UInt8].random(count: AccountData.uploadIDBytes)
        var size = 0
        do {
            while size.isMultiple(of: Limits.syncPageBytes), case let bytes = try part(size), bytes.count > 0 {
                try changing(account, mayBeNew: true) {
                    try AccountData(store: self, account: $0).add(
                        UploadPart(upload: upload, offset: size, bytes: bytes), from: AccountData.administrator)
                }
                size += bytes.count
            }
            try write(to: account, mayBeNew: true) { _, changes in
                changes.isUndo = isUndo
                try changes.add(.document(name, size: size, upload: upload))
            }
        } catch {
            // Otherwise the partial upload would count against the account's quota until the sweep, a day later.
            try? changing(account) {
                try AccountData(store: self, account: $0).abandonUpload(upload, by: AccountData.administrator)
            }
            throw error
        }
    }
}
