import Glibc
import MortiseSystem
import MortiseWire

/// Adds or removes the vault's keyslot on one disk. No step touches another keyslot, and running a command again ends
/// what an interruption left.
struct DiskClient {
    /// cryptsetup's own limit on a key file.
    private static let keyFileBytes = 8 << 20

    private let line: Invocation
    private let disk: Cryptsetup
    private let agent: AgentLink
    /// Whose vault it is: under sudo, that of the user who ran it.
    private let owner: uid_t

    init(_ line: Invocation) throws {
        self.line = line
        disk = try Cryptsetup(device: line[0])
        let sudoUser = geteuid() == 0 ? environment("SUDO_UID").flatMap { uid_t($0) } : nil
        owner = sudoUser ?? geteuid()
        agent = try owner == geteuid() ? AgentLink() : AgentLink(ofSudoUser: owner)
    }

    func enroll() throws {
        let header = try disk.header()
        let unused = header.tokens.filter(\.keyslots.isEmpty)
        guard header.tokenCount - unused.count < LUKSHeader.mostTokens else { throw full(of: "token", "token remove") }
        guard header.freeKeyslot != nil || !header.strayKeyslots.isEmpty else {
            throw full(of: "keyslot", "luksKillSlot")
        }
        let passphrase = try askForPassphrase()

        var request = try request(.enrollDisk)
        request.add(.label, "\(disk.device) (UUID=\(try disk.uuid()))")
        let key = try DiskKey(encoded: Client(line).call(request, to: agent))
        let own = try keyslots(in: header, of: key)
        guard own.allSatisfy(header.strayKeyslots.contains) else {
            throw MortiseError(
                .failed, "\(disk.device.quoted) is enrolled already.",
                advice: "To enrol it anew, run `mortise disk remove` first.")
        }
        let slot = try own.first ?? addKeyslot(for: key.secret, passphrase)
        for token in unused { try disk.remove(token: token.id) }
        try disk.add(
            token: JSON([
                "type": .string("mortise"), "keyslots": .array([.string("\(slot)")]),
                "mortise-uid": .string("\(owner)"), "mortise-key": .string(key.identifier),
                "mortise-socket": .string(agent.layout.socket),
            ]))
        console.note("\(disk.device) opens with the vault now, by keyslot \(slot). Keep one of its passphrases too.")
        console.add(["keyslot": .number(slot)])
    }

    /// After the proof the agent sends the key, and then asks for the removal. It removes the key only once that is done.
    func remove() throws {
        var key = Secret(copying: [])
        let removal = Client.Input.relayed {
            try removeKeyslots(of: DiskKey(encoded: key))
            return Secret(copying: [])
        }
        try Client(line).call(request(.removeDisk), to: agent, input: removal) { key = $0 }
        console.note(
            "\(disk.device) no longer opens with the vault, and nor does a copy of it. Its other keyslots are as they were."
        )
    }

    /// Those that its token names, and any that an interruption has left without a token.
    private func keyslots(in header: LUKSHeader, of key: DiskKey) throws -> [Int] {
        try header.tokens.filter { $0.key == key.identifier }.flatMap(\.keyslots)
            + header.strayKeyslots.filter { try disk.accepts(key.secret, inKeyslot: $0) }
    }

    private func removeKeyslots(of key: DiskKey) throws {
        let header = try disk.header()
        let slots = try keyslots(in: header, of: key)
        guard header.keyslots.contains(where: { !slots.contains($0) }) else {
            throw MortiseError(
                .refused, "The vault's keyslot is the last that opens \(disk.device.quoted). Nothing was changed.",
                advice: "Add a passphrase first, with `sudo cryptsetup luksAddKey --token-only DEVICE`.")
        }
        for slot in slots { try disk.remove(keyslot: slot) }
        for token in header.tokens where token.key == key.identifier || token.keyslots.isEmpty {
            try disk.remove(token: token.id)
        }
    }

    private func request(_ operation: Request.Operation) throws -> Request {
        Request(operation, [.name: try disk.uuid(), .owner: String(owner)])
    }

    private func addKeyslot(for key: Secret, _ passphrase: Secret) throws -> Int {
        guard let slot = try disk.header().freeKeyslot else { throw full(of: "keyslot", "luksKillSlot") }
        try disk.add(key, inKeyslot: slot, authorizedBy: passphrase)
        return slot
    }

    /// It is checked before the vault makes a key, so that a wrong one changes nothing.
    private func askForPassphrase() throws -> Secret {
        for candidate in try passphrases() where try candidate.count > 0 && disk.accepts(candidate) { return candidate }
        throw MortiseError(.wrongSecret, "That passphrase does not open \(disk.device.quoted).", remedy: .retry)
    }

    /// A key file counts byte for byte, as it does for cryptsetup. Failing that, it is a passphrase that an editor saved.
    private func passphrases() throws -> [Secret] {
        if let path = line[.keyFile] {
            let exact = try openInput(path).read(upTo: Self.keyFileBytes + 1)
            guard exact.count <= Self.keyFileBytes else {
                throw MortiseError(
                    .badInput,
                    "\(path.quoted) is larger than a key file can be, which is \(Self.keyFileBytes >> 20) MiB.",
                    advice: "Name the file that opens the disk.")
            }
            let firstLine = exact.savedText.withExposedBytes { Secret(copying: $0.prefix { !$0.isLineBreak }) }
            return firstLine.count == exact.count ? [exact] : [exact, firstLine]
        }
        guard let terminal = Terminal() else {
            throw MortiseError(
                .inputNeeded, "There is no terminal at which to ask for the disk's passphrase.",
                advice: "Run this at a terminal, or give it with `--key-file FILE`.")
        }
        return [try terminal.ask(Prompt("Passphrase of \(disk.device)"), watching: nil)]
    }

    private func full(of thing: String, _ command: String) -> MortiseError {
        MortiseError(
            .badInput, "\(disk.device.quoted) has no free \(thing). Nothing was changed.",
            advice: "Remove one that is no longer used, with `cryptsetup \(command)`.")
    }
}
