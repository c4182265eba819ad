import CPAM

/// Reads facts about an account from the system agent's folder, which works without a running agent.
struct StateFolder {
    private static var systemFolder: CText { "/var/lib/mortise" }

    /// The agent's socket. An agent with a folder of its own, `MORTISE_HOME`, has its socket there.
    let socket: CText

    /// Whether root has tied the user. If that cannot be determined it is true, so that the login line fails closed.
    func hasTie(for user: CText) -> Bool { mayHaveEntry(for: user, in: "/ties/") }

    /// False only if the user certainly has no vault, which only root can determine.
    func mayHaveVault(for user: CText) -> Bool { mayHaveEntry(for: user, in: "/vaults/") }

    private func mayHaveEntry(for user: CText, in subfolder: CText) -> Bool {
        do {
            let found = try Account.with(name: user) { account throws(ClientError) in
                func mayBe(in folder: UnsafeRawBufferPointer) throws(ClientError) -> Bool {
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

    /// Calls `use` with the folder that holds the socket or, if the socket is a symbolic link, its target.
    private func withSocketFolder(_ use: (UnsafeRawBufferPointer) throws(ClientError) -> Bool) throws(ClientError)
        -> Bool
    {
        try WipedBuffer(count: Int(PATH_MAX)).withBytes { target throws(ClientError) in
            guard let room = target.baseAddress?.assumingMemoryBound(to: CChar.self) else { throw .outOfMemory }
            let length = readlink(socket.start, room, target.count)
            let path = length > 0 ? UnsafeRawBufferPointer(rebasing: target[..<length]) : socket.bytes
            // A relative path would depend on the current folder, which whoever runs `su` controls. So fail closed.
            guard path.first == UInt8(ascii: "/"), let slash = path.lastIndex(of: UInt8(ascii: "/")) else {
                return true
            }
            return try use(UnsafeRawBufferPointer(rebasing: path[..<slash]))
        }
    }
}
