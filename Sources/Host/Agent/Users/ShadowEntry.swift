import CMortiseCrypt
import Glibc
import MortiseCore

/// An account's line in this machine's shadow file.
struct ShadowEntry {
    /// With a final NUL.
    private let hash: Secret

    /// Nil for an account with no shadow entry, such as one from a directory service.
    init?(of account: Account) {
        // The agent's allocator wipes this as it is freed.
        let room = 4096
        let strings = UnsafeMutablePointer<CChar>.allocate(capacity: room)
        defer { strings.deallocate() }
        var entry = spwd()
        var found: UnsafeMutablePointer<spwd>?
        guard getspnam_r(account.name, &entry, strings, room, &found) == 0, found != nil, let hash = entry.sp_pwdp
        else {
            return nil
        }
        self.hash = Secret(terminated: hash)
    }

    /// Whether `passwd -l` has locked its password. An account that has no password at all is not locked.
    var isLocked: Bool { hasPassword && hash.withExposedBytes { $0.first == UInt8(ascii: "!") } }

    /// The public start of its hash, which differs each time that a password is set. Nil if it has none.
    var salt: String? {
        hash.withExposedBytes { bytes in
            bytes.lastIndex(of: UInt8(ascii: "$")).map { String(decoding: bytes[..<$0], as: UTF8.self) }
        }
    }

    /// The marks for no password, such as "*", "!" and "*NP*", are all shorter than any hash.
    private var hasPassword: Bool {
        let shortestHashBytes = 13
        return hash.count > shortestHashBytes
    }

    /// Whether this is the account's password. Nil if it has none to compare with.
    func accepts(_ password: Secret) -> Bool? {
        let workBytes = MemoryLayout<crypt_data>.size
        guard hasPassword, let work = calloc(1, workBytes) else { return nil }
        defer { free(work) }
        var phrase = ByteWriter()
        phrase.append(password)
        phrase.u8(0)
        let result = phrase.written.withCString { phrase in
            hash.withCString { crypt_rn(phrase, $0, work, Int32(workBytes)) }
        }
        return result.map { Secret(terminated: $0).matches(hash) } ?? false
    }
}

extension Secret {
    fileprivate init(terminated text: UnsafePointer<CChar>) {
        self.init(copying: UnsafeRawBufferPointer(start: text, count: strlen(text) + 1))
    }

    fileprivate func withCString<Value>(_ body: (UnsafePointer<CChar>?) -> Value) -> Value {
        withExposedBytes { body($0.baseAddress?.assumingMemoryBound(to: CChar.self)) }
    }
}
