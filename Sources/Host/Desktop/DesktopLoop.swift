import Glibc
import MortiseBus
import MortiseSystem
import MortiseWire

/// The service's main thread. It waits for no app and no person, and sleeps until something happens.
final class DesktopLoop {
    /// A name that only this service takes, by which it is told from other Secret Services.
    static let ownName = "org.mortise.Desktop"

    /// Each sends `ActiveChanged` as the screen locks. logind hears nothing of XFCE's, MATE's or Cinnamon's.
    private static let screenSavers = ["freedesktop", "gnome", "xfce", "mate", "cinnamon"].map {
        "org.\($0).ScreenSaver"
    }

    private let bus: Bus
    private let service: SecretService
    private let vault = VaultFollower()
    /// The connection on which the agent will send its next dialog.
    private var dialogs: Channel?
    /// The holder of SSH keys takes them out when this closes.
    private var sshLifeline: Channel?

    init(bus: Bus) throws {
        self.bus = bus
        service = SecretService(bus: bus)
        try bus.listen(for: "sender='\(Bus.daemon.owner)',member='NameOwnerChanged',arg2=''")
        for saver in Self.screenSavers { try bus.listen(for: "interface='\(saver)',member='ActiveChanged'") }
        try takeNames()
    }

    func run() throws {
        // Starting the agent also makes the folder in which its socket is awaited from then on.
        _ = try? AgentClient().call(Request(.state))
        if SSHAgents.mayExist { startSSHHolder() }
        followVault()
        while true {
            // The end of the bus is the end of the session.
            guard let progress = try? bus.receive() else { return }
            if case .message(let message) = progress { handle(message) }
            guard case .nothing = progress else { continue }
            try wait()
        }
    }

    /// It waits in line for a name that a rival has only if the person has chosen Mortise. Otherwise it would take over,
    /// with none of their secrets, if the rival ended.
    private func takeNames() throws {
        let replacing: UInt32 = 2
        let notQueueing: UInt32 = 4
        func take(_ name: String, _ flags: UInt32) throws -> Bool {
            let taken: UInt32 = 3
            return try bus.ask("RequestName", of: Bus.daemon, with: [.text(name), .number(flags)])[0].asNumber != taken
        }
        guard try take(Self.ownName, notQueueing) else { throw MortiseError(.failed, "It is running already.") }
        guard try take(SecretNames.service, SessionFiles().isEnabled ? replacing : notQueueing) else {
            throw MortiseError(
                .failed, "Another program is this session's Secret Service.",
                advice: "Run `mortise desktop enable`, which copies its secrets and takes its place.")
        }
    }

    private func wait() throws {
        let others = [vault.source, dialogs?.socket, service.prompts.unlocking?.socket, sshLifeline?.socket]
        var entries = others.map { pollfd(fd: $0?.number ?? -1, events: Int16(POLLIN), revents: 0) } + [bus.source]
        let timeout = vault.retryDelay.map { Int32($0.milliseconds) } ?? -1
        let ready = try systemCall("wait") { poll(&entries, nfds_t(entries.count), timeout) }
        if entries[1].revents != 0 { showDialog() }
        if ready == 0 || entries[0].revents != 0 { followVault() }
        if entries[2].revents != 0 { service.readUnlockReply() }
        if entries[3].revents != 0 { startSSHHolder() }
    }

    /// Another is started if it is killed, since the keys would stay loaded. One that cannot even start is given up.
    private func startSSHHolder() {
        let holder = try? AgentProgram.startHelper("--hold-ssh-keys", of: "mortise-desktop")
        sshLifeline = (try? holder?.receive(within: Limits.Wait.agent)) == nil ? nil : holder
        if sshLifeline == nil { warn("The holder of SSH keys did not start, so none is loaded.") }
    }

    private func handle(_ message: BusMessage) {
        if message.isCall { return service.answer(message) }
        if message.sender == Bus.daemon.owner, message.member == "NameOwnerChanged",
            let name = message.arguments[0].asText
        {
            service.forget(client: name)
        } else if Self.screenSavers.contains(where: { message.isSignal("ActiveChanged", of: $0) }),
            message.arguments[0].asFlag == true
        {
            _ = try? AgentClient(mayStart: false).call(Request(.lock, [.screen: ""]))
        }
    }

    private func followVault() {
        let wasOpen = vault.snapshot.isOpen
        vault.update()
        if vault.isConnected, dialogs?.isHungUp != false { awaitDialog() }
        if vault.snapshot.isOpen != wasOpen { service.announce(isOpen: !wasOpen) }
    }

    private func showDialog() {
        if let channel = dialogs.take(), case .data(let heading)? = try? channel.receive(within: Limits.Wait.agent) {
            Dialog.show(from: channel, heading: heading.withExposedBytes { String(decoding: $0, as: UTF8.self) })
            awaitDialog()
        }
    }

    private func awaitDialog() { dialogs = try? AgentClient(mayStart: false).leave(Request(.servePrompts)).channel }
}
