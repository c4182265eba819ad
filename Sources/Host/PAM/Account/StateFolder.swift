import CPAM

/// What the system agent's folder says of an account. Reading it needs no agent.
struct StateFolder {
    private static var systemFolder: CText { "/var/lib/mortise" }

    /// The agent's socket. An agent with a folder of its own, `MORTISE_HOME`, has its socket there.
    let socket: CText

    /// Whether root has tied the user. Where that cannot be told they count as tied, so that the login line fails closed.
    func hasTie(for user: CText) -> Bool { mayHaveEntry(for: user, in: "/ties/") }

    /// Only root can tell that a user has none.
    func mayHaveVault(for user: CText) -> Bool { mayHaveEntry(for: user, in: "/vaults/") }

    private func mayHaveEntry(for user: CText, in subfolder: CText) -> Bool {
        do {
            let found = try Account.with(name: user) { account throws(Fault) in
                func mayBe(in folder: UnsafeRawBufferPointer) throws(Fault) -> Bool {
                    var path = try Path.starting(with: folder)
                    try path.append(subfolder)
                    try account.appendSlot(to: &path)
                    return path.exists != false
                }
                if try mayBe(in: Self.systemFolder.bytes) { return true }
                return try withSocketFolder(mayBe)
            }
            return found ?? false
        } catch {
            return true
        }
    }

    /// Lends the folder that the socket is in, or that its symbolic link leads to.
    private func withSocketFolder(_ use: (UnsafeRawBufferPointer) throws(Fault) -> Bool) throws(Fault) -> Bool {
        try WipedBuffer(count: Int(PATH_MAX)).withBytes { target throws(Fault) in
            guard let room = target.baseAddress?.assumingMemoryBound(to: CChar.self) else { throw .outOfMemory }
            let length = readlink(socket.start, room, target.count)
            let path = length > 0 ? UnsafeRawBufferPointer(rebasing: target[..<length]) : socket.bytes
            // Whoever runs `su` would choose what a relative path means.
            guard path.first == UInt8(ascii: "/"), let slash = path.lastIndex(of: UInt8(ascii: "/")) else {
                return true
            }
            return try use(UnsafeRawBufferPointer(rebasing: path[..<slash]))
        }
    }
}
