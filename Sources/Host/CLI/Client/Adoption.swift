import MortiseFolders
import MortiseSystem
import MortiseWire

/// Moves a vault from the personal agent to the system agent. The personal copy is erased only after it has arrived.
struct Adoption {
    let client: Client

    /// What to do, if the caller has a personal vault that a system agent has come to hide, or a home from before the
    /// system was reinstalled.
    static var advice: String? {
        if hasBackupInHome {
            return "Your home is encrypted, and holds a backup of your vault. Run `mortise folder recover ~`."
        }
        return hiddenVault.map {
            "Your vault from before the system agent is in \($0). Run `mortise adopt` to bring it along."
        }
    }

    static var hasBackupInHome: Bool {
        environment("HOME").flatMap { try? Descriptor(directory: $0).seal.isEmpty } == false
    }

    /// The folder of a personal vault that the caller has, though the system agent serves them.
    static var hiddenVault: String? {
        guard (try? Layout.ofCaller().isSystem) == true, let personal = try? Layout.personal(),
            personal.hasPersonalVault
        else { return nil }
        return personal.vaults
    }

    func run() throws -> VaultStatus {
        let personal = AgentLink(to: try Layout.overridden() ?? .personal(), isSystem: false)
        let system = AgentLink(to: .system, isSystem: true)
        let folder = personal.layout.vaults
        // Both are checked before anyone is asked for a proof, and before an agent is started for nothing.
        guard personal.layout.hasPersonalVault else {
            throw MortiseError(
                .unenrolled, "There is no personal vault in \(folder).",
                advice: "If it is elsewhere, set MORTISE_HOME or XDG_DATA_HOME as it was when you used it.")
        }
        guard try client.status(of: system).state == .unenrolled else {
            throw MortiseError(
                .failed,
                "The system agent has a vault of yours already. It and the one in \(folder) were left as they are.",
                advice: "If you do not need the system agent's, run `mortise destroy`, and then this again.")
        }
        defer {
            _ = try? personal.stop()
            // The personal agent has locked the folders as it ended, so the system agent is made to look at them again.
            _ = try? client.call(Request(.listFolders), to: system)
        }

        let source = try client.begin(Request(.surrender), with: personal)
        guard case .data(let ticket) = try client.nextEvent(on: source) else { throw Client.disconnected }
        var request = Request(.adopt)
        var hasEnded = false
        request.add(.password, ticket)
        let input = Client.Input.relayed {
            if !hasEnded, case .data(let part) = try client.nextEvent(on: source) { return part }
            hasEnded = true
            return Secret(copying: [])
        }
        let status = try VaultStatus(encoded: client.call(request, to: system, input: input, progress: "Moving"))
        do {
            try source.send(.answer(Secret(copying: [1])))
            _ = try client.nextEvent(on: source)
        } catch {
            throw MortiseError(
                .failed,
                "The system agent has the vault, but the personal one in \(folder) was not erased. "
                    + MortiseError(error).message,
                advice: "Check the new one with `mortise ls`, then remove that folder.")
        }
        return status
    }
}
