import CCryptsetup
import CLibc

/// Asks the vault of the user who enrolled a disk for that disk's key. A locked vault stays locked.
struct DiskRequest: Responder {
    private let device: OpaquePointer?
    private let hasPIN: Bool
    /// Nil once a factor has been given it.
    private var pin: UnsafeRawBufferPointer?
    private var needsPIN = false

    init(device: OpaquePointer?, pin: UnsafeRawBufferPointer?) {
        self.device = device
        self.pin = pin
        hasPIN = pin != nil
    }

    /// Returns 0, or the negative error that libcryptsetup expects. After either of these, cryptsetup goes on to a passphrase.
    mutating func fetchKey(
        for token: borrowing Token, into key: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>,
        size: UnsafeMutablePointer<Int>
    ) -> Int32 {
        guard geteuid() == 0 || geteuid() == token.uid, let uuid = crypt_get_uuid(device) else { return -ENOENT }
        do {
            var exchange = try open(request(forDisk: CText(uuid), of: token), for: token)
            let refusal = try exchange.finish(answeredBy: &self) { result throws(ClientError) in
                guard key.pointee == nil, let start = result.baseAddress, result.count == 32 else { throw .malformed }
                guard let copy = malloc(result.count) else { throw .outOfMemory }
                copy.copyMemory(from: start, byteCount: result.count)
                key.pointee = copy.assumingMemoryBound(to: CChar.self)
                size.pointee = result.count
            }
            // -ENOANO makes cryptsetup ask for a PIN, or for another.
            return refusal == nil ? 0 : needsPIN || hasPIN && refusal == .wrongSecret ? -ENOANO : -EAGAIN
        } catch {
            wipeAndFree(key.pointee.take(), count: size.pointee)
            mortise_tell(
                device, CRYPT_LOG_ERROR, ("Mortise's agent could not be asked: " as CText).start,
                error.explanation.start)
            say("run `mortise unlock` as the disk's user, or give the disk's passphrase.")
            return -EAGAIN
        }
    }

    func say(_ text: CText) { mortise_tell(device, CRYPT_LOG_ERROR, ("Mortise: " as CText).start, text.start) }

    mutating func ask(_ prompt: CText, isHidden: Bool, into room: UnsafeMutableRawBufferPointer) -> Refusal? {
        guard let answer = pin, answer.count < room.count else {
            needsPIN = !hasPIN
            let advice: CText =
                hasPIN
                ? "Unlock the vault first. A token cannot also ask for: "
                : "Mortise: the vault is locked. A \"token PIN\", if you are asked for one, answers this: "
            mortise_tell(device, CRYPT_LOG_ERROR, advice.start, prompt.start)
            return .inputNeeded
        }
        // What is not all digits is the password. An empty answer passes the vault's PIN by, and costs no try.
        if prompt.after("PIN,") != nil, !answer.allSatisfy({ UInt8(ascii: "0")...UInt8(ascii: "9") ~= $0 }) {
            return nil
        }
        room.copyMemory(from: answer)
        pin = nil
        return nil
    }

    func fail(_ message: UnsafeRawBufferPointer) { if !needsPIN { try? withCText(message, say) } }

    /// The key's name comes from the disk's UUID and not from the token, so that a header can ask for no other key.
    private func request(forDisk uuid: CText, of token: borrowing Token) throws(ClientError) -> OutgoingFrame {
        var request = try OutgoingFrame.request("get-key")
        try Path.joining("mortise/disk/", uuid).withText { name throws(ClientError) in
            try request.add("name", name.bytes)
        }
        try request.add("owner", token.uidText.bytes)
        try request.add(flag: "unlock")
        try request.add(flag: "verify-only")
        try request.add(flag: "interactive")
        return request
    }

    /// sudo clears the variables that say where a personal agent is, so the token's own note is tried first.
    ///
    /// A header can name any user, whose personal agent would get the PIN. So only root's agent is asked if there is one,
    /// and under sudo no other user's.
    private func open(_ request: borrowing OutgoingFrame, for token: borrowing Token) throws(ClientError) -> Exchange {
        let uid = token.uid
        let trusted = AgentFinder.variable("SUDO_UID")?.leadingNumber ?? uid
        if AgentFinder.variable("MORTISE_HOME") == nil, try AgentFinder.systemAgent() == nil, let socket = token.socket
        {
            let place = AgentFinder.Place(socket: try Path.starting(with: socket), owner: trusted)
            do { return try Exchange(with: request, at: place) } catch { guard error == .noAgent else { throw error } }
        }
        return try WipedBuffer(count: Limits.passwdEntryBytes).withBytes { strings throws(ClientError) in
            var entry = passwd()
            var found: UnsafeMutablePointer<passwd>?
            guard let room = strings.baseAddress?.assumingMemoryBound(to: CChar.self) else { throw .outOfMemory }
            getpwuid_r(uid, &entry, room, strings.count, &found)
            guard let place = try AgentFinder.place(ofUser: trusted, home: found?.pointee.pw_dir.map { CText($0) })
            else {
                throw .noAgent
            }
            return try Exchange(with: request, at: place)
        }
    }
}
