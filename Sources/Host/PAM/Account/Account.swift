import CPAM

/// The account that a login is for, under its canonical name. A directory service may accept other spellings too.
struct Account {
    let name: CText
    let uid: uid_t

    /// Looks up an account and passes it to `use`. Returns nil if there is no such user.
    static func with<Value>(name: CText, _ use: (Account) throws(ClientError) -> Value) throws(ClientError) -> Value? {
        try WipedBuffer(count: Limits.passwdEntryBytes).withBytes { strings throws(ClientError) in
            var entry = passwd()
            var found: UnsafeMutablePointer<passwd>?
            guard let room = strings.baseAddress?.assumingMemoryBound(to: CChar.self) else { throw .outOfMemory }
            let status = getpwnam_r(name.start, &entry, room, strings.count, &found)
            guard status == 0 || status == ENOENT else { throw .userLookUpFailed }
            guard found != nil, let name = entry.pw_name else { return nil }
            return try use(Account(name: CText(name), uid: entry.pw_uid))
        }
    }

    /// Appends the name that the account's files have in the agent's folders. It must match the agent's `Account.slot`.
    func appendSlot(to path: inout Path) throws(ClientError) {
        let plain: CText = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
        try path.append(number: uid)
        try path.append("-")
        for byte in name.bytes {
            guard !plain.bytes.contains(byte) else {
                try path.append(byte: byte)
                continue
            }
            try path.append("%")
            try path.append(byte: byte.hexDigits.high)
            try path.append(byte: byte.hexDigits.low)
        }
    }
}
