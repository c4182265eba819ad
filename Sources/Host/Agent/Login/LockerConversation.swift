import CCrypt
import Glibc
import MortiseCore
import Synchronization

/// A conversation with a host that runs as the user, and may be a screen locker that gives every prompt one string.
///
/// That string is usually the login password, or a typo of it. Neither may cost a PIN or a security key a try.
struct LockerConversation: Conversation {
    let host: RemoteConversation
    let account: Account
    let tenant: Tenant
    /// Whether more than digits is to be expected: root has named the ways for this service, or there is a passcode.
    let takesAnyText: Bool

    var isInteractive: Bool { host.isInteractive }

    var isCancelled: Bool { host.isCancelled }

    func say(_ text: String) { host.say(text) }

    func ask(_ prompt: Prompt) throws -> Secret {
        let answer = try host.ask(prompt)
        guard prompt.isSecret, 1...Limits.typedSecretBytes ~= answer.count else { return answer }
        let isDigits = answer.withExposedBytes { $0.allSatisfy { UInt8(ascii: "0")...UInt8(ascii: "9") ~= $0 } }
        guard isDigits || takesAnyText else { throw MortiseError(.badInput, "Only digits are tried here.") }
        // `unix_chkpwd` tells any program of the user's as much. A hash takes memory, so each user gets one at a time.
        guard !tenant.hashing.withLock({ _ in account.hasPassword(answer) }) else {
            throw MortiseError(.refused, "That is the login password, so it was not tried here.")
        }
        return answer
    }

    func handOver(_ secret: Secret, named name: String) throws { try host.handOver(secret, named: name) }
}

extension Account {
    /// False too where the account's password is not in this machine's shadow file.
    fileprivate func hasPassword(_ password: Secret) -> Bool {
        // The agent's allocator wipes both as they are freed.
        let (room, workBytes) = (4096, MemoryLayout<crypt_data>.size)
        let strings = UnsafeMutablePointer<CChar>.allocate(capacity: room)
        defer { strings.deallocate() }
        guard let work = calloc(1, workBytes) else { return false }
        defer { free(work) }

        var (entry, found): (spwd, UnsafeMutablePointer<spwd>?) = (spwd(), nil)
        guard getspnam_r(name, &entry, strings, room, &found) == 0, found != nil, let hash = entry.sp_pwdp else {
            return false
        }
        var phrase = ByteWriter()
        phrase.append(password)
        phrase.u8(0)
        let result = phrase.written.withExposedBytes {
            crypt_rn($0.baseAddress?.assumingMemoryBound(to: CChar.self), hash, work, Int32(workBytes))
        }
        return result.map { Secret(text: $0).matches(Secret(text: hash)) } ?? false
    }
}

extension Secret {
    fileprivate init(text: UnsafePointer<CChar>) {
        self.init(copying: UnsafeRawBufferPointer(start: text, count: strlen(text)))
    }
}
