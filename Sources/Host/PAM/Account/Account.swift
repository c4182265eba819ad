import CPAM

/// The account that a login is for, under the system's own name for it: a directory may accept other spellings.
struct Account {
    let name: CText
    let uid: uid_t

    /// Lends the account. Nil if there is no such user.
    static func with<Value>(name: CText, _ use: (Account) throws(Fault) -> Value) throws(Fault) -> Value? {
        try WipedBuffer(count: Limits.passwdEntryBytes).withBytes { strings throws(Fault) in
            var entry = passwd()
            var found: UnsafeMutablePointer<passwd>?
            guard let room = strings.baseAddress?.assumingMemoryBound(to: CChar.self) else { throw .outOfMemory }
            let status = getpwnam_r(name.start, &entry, room, strings.count, &found)
            guard status == 0 || status == ENOENT else { throw .userLookUpFailed }
            guard found != nil, let name = entry.pw_name else { return nil }
            return try use(Account(name: CText(name), uid: entry.pw_uid))
        }
    }

    /// Appends the name of its files in the agent's folders. This mirrors the agent's `Account.slot`.
    func appendSlot(to path: inout Path) throws(Fault) {
        let plain: CText = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
        let digits: CText = "0123456789abcdef"
        try path.append(number: uid)
        try path.append("-")
        for byte in name.bytes {
            guard !plain.bytes.contains(byte) else {
                try path.append(byte: byte)
                continue
            }
            try path.append("%")
            try path.append(byte: digits.bytes[Int(byte >> 4)])
            try path.append(byte: digits.bytes[Int(byte & 0x0f)])
        }
    }
}
