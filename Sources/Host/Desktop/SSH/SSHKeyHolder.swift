import CMortiseLinux
import Glibc
import MortiseSystem
import MortiseWire

/// Keeps the vault's SSH keys in the person's SSH agent while the vault is unlocked, through `ssh-add`.
///
/// It is a process of its own, so that it can take them out however the service ends.
final class SSHKeyHolder {
    private let vault = VaultFollower()
    /// The public key of each that is loaded, by its record's name.
    private var loaded: [String: Secret] = [:]
    /// The agents that they are loaded into.
    private var sockets: Set<String> = []
    /// Held while any key is loaded. The vault locks before a sleep, which then waits until the keys are out.
    private var sleepInhibitor: SleepInhibitor?

    func run(until lifeline: Descriptor) throws {
        setsid()
        // Whatever ends the service's whole group must leave this the time to take the keys out.
        for number in terminationSignals { signal(number, SIG_IGN) }
        // And `killall mortise-desktop` must spare it.
        mortise_set_process_name("mortise-ssh")
        try Channel(lifeline).send(.done(Secret(copying: [])))
        defer { unload(except: []) }
        var seen: [Int]?
        var announcements: Descriptor?
        repeat {
            if announcements?.isReadable(within: .zero) != false { announcements = SSHAgents.watch() }
            if case let found = SSHAgents.sockets, found != sockets {
                unload(except: [])
                sockets = found
                seen = nil
            }
            vault.update()
            let present = vault.snapshot.isUnlocked ? [vault.connections, vault.snapshot.sshChanges] : nil
            if exchange(&seen, with: present) != present { unload(except: present == nil ? [] : load()) }
            sleepInhibitor = loaded.isEmpty ? nil : sleepInhibitor ?? SleepInhibitor(reason: "Removing SSH keys")
        } while try waitForAny(
            [(lifeline, POLLIN), (vault.source, POLLIN), (announcements, POLLIN)],
            until: vault.retryDelay.map { Machine.uptime + $0 }) != 0
    }

    /// Returns the names of those that the vault has.
    private func load() -> [String] {
        let agent = AgentClient(mayStart: false)
        let listing = try? agent.call(Request(.list, [.name: SSHKeyRecord.prefix]))
        let names =
            listing?.withExposedBytes { $0.split(separator: .lineFeed).map { String(decoding: $0, as: UTF8.self) } }
            ?? []
        return names.filter { name in
            func field(_ field: String) -> Secret? { try? agent.call(Request(.get, [.name: name, .field: field])) }
            guard let key = field(SSHKeyRecord.privateField), let publicKey = field(SSHKeyRecord.publicField) else {
                return false
            }
            let confirms = field(SSHKeyRecord.confirmField)?.withExposedBytes { $0.elementsEqual("yes".utf8) } == true
            if let former = loaded.updateValue(publicKey, forKey: name), !former.hasSameBytes(as: publicKey) {
                remove(former)
            }
            if !sshAdd(confirms ? ["-c"] : [], key) { warn("ssh-add did not load \(name.quoted).") }
            return true
        }
    }

    private func unload(except kept: [String]) {
        for name in loaded.keys where !kept.contains(name) { loaded.removeValue(forKey: name).map(remove) }
    }

    /// A key that the vault also has under another name stays.
    private func remove(_ publicKey: Secret) {
        if !loaded.values.contains(where: publicKey.hasSameBytes) { _ = sshAdd(["-d"], publicKey) }
    }

    private func sshAdd(_ options: [String], _ input: Secret) -> Bool {
        // All start before any is waited for, since a login waits for these.
        let processes = sockets.filter(SSHAgents.isUsers).map { socket in
            try? Subprocess(
                ["ssh-add", "-q"] + options + ["-"], setting: ["SSH_AUTH_SOCK": socket],
                input: Descriptor(inMemoryHolding: input))
        }
        return !processes.map { $0?.wait() == true }.contains(false)
    }
}

extension Secret {
    /// Not in constant time, so only for values that the asker already has.
    func hasSameBytes(as other: Secret) -> Bool {
        withExposedBytes { own in other.withExposedBytes(own.elementsEqual) }
    }
}
