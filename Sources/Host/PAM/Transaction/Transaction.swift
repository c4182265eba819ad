import CPAM

/// What the host and the other modules have said about one login.
struct Transaction {
    let handle: OpaquePointer

    var user: CText? { item(PAM_USER) }

    /// What a module above this one was given. libpam clears it before and after each `pam_authenticate`.
    var password: CText? { item(PAM_AUTHTOK) }

    /// Whether the service only raises the rights of someone who is logged in already.
    var isElevation: Bool {
        let service = item(PAM_SERVICE)
        return service == "sudo" || service == "sudo-i" || service == "polkit-1"
    }

    var isRemote: Bool { item(PAM_RHOST).map { !Self.isThisMachine($0) } ?? false }

    /// The user, whom libpam asks for a name if the host has none yet.
    func askForUser() -> CText? {
        var name: UnsafePointer<CChar>?
        return pam_get_user(handle, &name, nil) == PAM_SUCCESS ? name.map { CText($0) } : nil
    }

    /// Has libpam ask for the password as pam_unix would, unless it has one. The modules below then use that.
    func askForPassword() {
        var password: UnsafePointer<CChar>?
        if askForUser() != nil { pam_get_authtok(handle, PAM_AUTHTOK, &password, nil) }
    }

    /// Nil if it is unset or empty.
    private func item(_ type: Int32) -> CText? {
        var value: UnsafeRawPointer?
        guard pam_get_item(handle, type, &value) == PAM_SUCCESS, let value else { return nil }
        let text = CText(value.assumingMemoryBound(to: CChar.self))
        return text.isEmpty ? nil : text
    }

    /// No name is resolved: that could hang, and whoever answered would decide.
    private static func isThisMachine(_ host: CText) -> Bool {
        let localhost: CText = "localhost"
        if strcasecmp(host.start, localhost.start) == 0 { return true }
        let address = host.after("::ffff:") ?? host
        var version4 = in_addr()
        if inet_pton(AF_INET, address.start, &version4) == 1 { return version4.s_addr.bigEndian >> 24 == 127 }
        var version6: (UInt64, UInt64) = (0, 0)
        return inet_pton(AF_INET6, host.start, &version6) == 1 && version6 == (0, UInt64(1).bigEndian)
    }
}
