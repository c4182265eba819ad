import Glibc
import MortiseCore
import MortiseWire

extension Store {
    /// Notes what a command did, and who ran it.
    func auditCommand(_ event: AuditEntry.Event, account: Name?, device: String = "", _ detail: String = "") throws {
        let caller = environment("SUDO_USER").map { ", sudo by \($0.quoted)" } ?? ""
        try audit(event, account: account, device: device, from: "command (uid \(getuid())\(caller))", detail)
    }

    /// Changes an account in one transaction.
    ///
    /// With single sign-on nobody adds accounts, so one that `mayBeNew` is made ahead of its first sign-in.
    func changing<Result>(_ name: Name, mayBeNew: Bool = false, _ body: (Account) throws -> Result) throws -> Result {
        try sql.writing {
            if mayBeNew, try account(name) == nil, try signInMethod(under: policy().policy) == .sso,
                try addAccount(name)
            {
                try auditCommand(.accountAdded, account: name)
            }
            return try body(lockAccount(name))
        }
    }
}
