import Glibc
import MortiseBus
import MortiseSystem
import MortiseWire

/// Changes which program is a user's Secret Service, and takes their secrets along.
struct KeyringSwitch {
    /// How often the copy is repeated while apps go on changing the source.
    private static let passes = 5
    private static let startByHand = "Start `mortise-desktop` with your session, before any app."
    private static let patience = Duration.seconds(10)

    let bus: Bus
    private let files = SessionFiles()

    init(bus: Bus) { self.bus = bus }

    /// What `doctor` says of the service. Nothing, unless it is enabled.
    static func findings() throws -> [Finding] {
        guard SessionFiles().isEnabled else { return [] }
        let again = "Run `mortise desktop enable`, which copies what is missing and takes over."
        guard SessionFiles().isActive else {
            return [
                Finding(
                    .problem, "A switch of the Secret Service was left unfinished.",
                    hint: "Run `mortise desktop enable`, or `disable`, again.")
            ]
        }
        guard let bus = try? Bus.session() else {
            return [Finding(.note, "The desktop service is enabled, and there is no session bus here.")]
        }
        let keyrings = KeyringSwitch(bus: bus)
        guard try keyrings.isRunning || keyrings.canBeActivated else {
            return [
                Finding(
                    .problem,
                    "The session bus does not read \(SessionFiles().activation), so it would start another keyring.",
                    hint: Self.startByHand)
            ]
        }
        if let rival = keyrings.rival {
            let name = keyrings.name(of: rival)
            return [
                Finding(
                    .problem, "\(name.quoted) has taken the Secret Service's name, so apps do not see their secrets.",
                    hint: again)
            ]
        }
        return [
            Finding(
                .ok,
                "Mortise is the Secret Service, and \(keyrings.isRunning ? "is running" : "starts when an app asks").")
        ]
    }

    func enable() throws -> [Finding] {
        let vault = VaultItems()
        try SSHAgents.announce()
        if !files.isActive { try activateIfAny() }
        // Otherwise what a rival has is older, or is a key that an app has made in place of the one in the vault.
        let overwriting = try !files.isActive && (vault.isSuperseded || vault.search([], in: nil).places.isEmpty)
        if overwriting, rival != nil { try vault.setSuperseded(true) }
        guard let (first, source) = try copyIn(overwriting: overwriting) else {
            try files.install()
            return try takeOver()
        }
        let sourceName = name(of: source)
        var copy = first
        try files.install()
        let switched = try takeOver {
            // Apps have gone on writing to it meanwhile.
            for _ in 1...Self.passes where copy.changes > copy.conflicts.count {
                copy = try KeyringCopy(from: OtherService(named: source, on: bus), to: vault, overwriting: overwriting)
            }
        }
        try vault.setSuperseded(false)
        let copied = Finding(
            .ok, "Copied \(copy.count.counting("secret")) from \(sourceName.quoted), and read each back.")
        guard !copy.conflicts.isEmpty else { return [copied] + switched }
        let labels = copy.conflicts.prefix(10).map(\.inert.quoted).joined(separator: ", ")
        let conflict = Finding(
            .note,
            "The vault has other secrets for \(copy.conflicts.count.counting("item")), which were kept: \(labels).",
            hint: "The copies are in `mortise desktop history`, and `desktop undo` switches to one.")
        return [copied, conflict] + switched
    }

    func disable() throws -> [Finding] {
        guard files.isEnabled || isRunning else { return [Finding(.ok, "Mortise is not your Secret Service.")] }
        // It must reach one end or the other, since apps lack their secrets in between.
        for number in terminationSignals { signal(number, SIG_IGN) }
        let wasEnabled = files.isEnabled
        try VaultItems().setSuperseded(false)
        do {
            try files.beginRemoval()
            try reload()
            // Two services cannot have the name at once, so the former one can be written to only after the switch.
            if let own = bus.owner(of: DesktopLoop.ownName) { end(own) }
            try activateIfAny()
            if rival == nil, isatty(STDERR_FILENO) == 1 {
                warn("Start the Secret Service that is to take over, such as KeePassXC's. This waits for a minute.")
                wait(for: .seconds(60)) { rival != nil }
            }
            guard let rival else {
                throw MortiseError(
                    .unavailable, "There is no other Secret Service to copy the secrets to.",
                    advice: "Install one, such as gnome-keyring.")
            }
            let copy = try KeyringCopy(from: VaultItems(), to: OtherService(named: rival, on: bus), overwriting: true)
            try VaultItems().setSuperseded(true)
            try files.finishRemoval()
            return [
                Finding(
                    .ok,
                    "Copied \(copy.count.counting("secret")) to \(name(of: rival).quoted), which is your Secret Service again. The vault keeps its copy, but no longer loads SSH keys or prompts on the screen."
                )
            ]
        } catch {
            if wasEnabled { try files.install() }
            _ = try takeOver()
            throw MortiseError(fromBusOr: error).explained(before: "Mortise is still your Secret Service.")
        }
    }

    /// Nil if there is no other service.
    private func copyIn(overwriting: Bool, mayRestart: Bool = true) throws -> (copy: KeyringCopy, from: String)? {
        guard let rival else { return nil }
        do {
            return (
                try KeyringCopy(from: OtherService(named: rival, on: bus), to: VaultItems(), overwriting: overwriting),
                rival
            )
        } catch let error as BusError
            where error.name.hasSuffix(".UnknownMethod") && mayRestart && overwriting && isGnomeKeyring(rival)
        {
            // It lists a key that its portal has made, but serves that only once it has been restarted.
            end(rival)
            try bus.activate(SecretNames.service)
            return try copyIn(overwriting: overwriting, mayRestart: false)
        }
    }

    private func isGnomeKeyring(_ client: String) -> Bool { name(of: client).hasPrefix("gnome-keyring") }

    private var canBeActivated: Bool {
        get throws {
            try bus.ask("ListActivatableNames", of: Bus.daemon)[0].members.contains { $0.asText == DesktopLoop.ownName }
        }
    }

    private var isRunning: Bool { bus.owner(of: DesktopLoop.ownName) != nil }

    /// The unique name of another program that has the Secret Service's name.
    private var rival: String? {
        bus.owner(of: SecretNames.service).flatMap { $0 == bus.owner(of: DesktopLoop.ownName) ? nil : $0 }
    }

    /// `finishCopy` is called at the last moment at which the former service runs.
    private func takeOver(finishCopy: () throws -> Void = {}) throws -> [Finding] {
        try reload()
        // The bus may not read this user's folder, as one with a configuration of its own does not.
        if !isRunning, (try? bus.activate(DesktopLoop.ownName)) == nil {
            _ = try Subprocess([files.program], isDetached: true)
        }
        wait { isRunning }
        guard isRunning else {
            throw MortiseError(
                .failed, "The desktop service did not start.", advice: "Run `mortise-desktop` to see why.")
        }
        try finishCopy()
        // gnome-keyring has saved everything, and starts again for its other jobs. Another program may have unsaved work.
        if let rival, isGnomeKeyring(rival) { end(rival) }
        wait(for: .seconds(1)) { rival == nil && bus.owner(of: SecretNames.service) != nil }
        guard let rival else {
            return [
                Finding(
                    .ok, "Mortise is your Secret Service now. The old keyring's files stay.",
                    hint: try canBeActivated ? nil : Self.startByHand)
            ]
        }
        return [
            Finding(
                .note, "Mortise takes over as soon as \(name(of: rival).quoted) lets go of the Secret Service.",
                hint: "Turn that off in its settings now, since what apps store there from now on is not copied.")
        ]
    }

    /// Starts the present service, if one is installed. One that fails to start must not pass for an empty one.
    private func activateIfAny() throws {
        guard bus.owner(of: SecretNames.service) == nil else { return }
        do { try bus.activate(SecretNames.service) } catch let error as BusError
            where error.name.hasSuffix(".ServiceUnknown")
        {}
    }

    private func reload() throws { try bus.ask("ReloadConfig", of: Bus.daemon) }

    private func end(_ client: String) {
        guard let process = bus.process(of: client), process > 1 else { return }
        kill(process, SIGTERM)
        wait { bus.owner(of: client) == nil }
    }

    private func name(of client: String) -> String {
        let line = bus.process(of: client).flatMap { try? Files.read("/proc/\($0)/cmdline", upTo: 4096) }
        let path = line?.withExposedBytes { String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self) }
        return path?.split(separator: "/").last.map { String($0).inert } ?? "another program"
    }

    private func wait(for time: Duration = patience, until condition: () -> Bool) {
        let deadline = Machine.uptime + time
        while !condition(), Machine.uptime < deadline { Machine.pause(milliseconds: 20) }
    }
}
