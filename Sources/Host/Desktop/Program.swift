import CMortiseBus
import CMortiseLinux
import CMortiseWipingAllocator
import Glibc
import MortiseBus
import MortiseSystem
import MortiseWire

private let usage = """
    Usage: mortise-desktop [--autostart]

    Serves the Secret Service and the Secret portal from your vault, prompts on the screen, locks the vault with the
    screen, and loads its SSH keys. It runs in the foreground, until the session bus ends.

    `mortise desktop enable` has it start by itself, and copies your present keyring first. With --autostart it has
    the bus start the service, tells that of this session's SSH agent, and exits.

    """

/// The whole of `mortise-desktop`. It exits with the status of any error.
package func runDesktop() {
    do { try run() } catch {
        let error = MortiseError(fromBusOr: error)
        warn([error.message, error.remedy?.hint].compactMap(\.self).joined(separator: " "))
        _exit(Int32(error.code.rawValue))
    }
}

private func run() throws {
    try hardenProcess()
    mortise_configure_heap()
    signal(SIGPIPE, SIG_IGN)
    switch try commandLineWords() {
    case []: try DesktopLoop(bus: .session()).run()
    // Going through the bus starts one service, whether the session or an app comes first.
    case ["--autostart"]:
        try? SSHAgents.announce()
        try Bus.session().activate(DesktopLoop.ownName)
    // The command is linked statically, and so cannot use the bus itself.
    case ["--enable"]: try report { try KeyringSwitch(bus: .session()).enable() }
    case ["--disable"]: try report { try KeyringSwitch(bus: .session()).disable() }
    case ["--check"]: try report { try KeyringSwitch.findings() }
    case ["--hold-ssh-keys"]: try SSHKeyHolder().run(until: .standardInput)
    case ["--help"], ["-h"]: try Descriptor.standardOutput.write(usage)
    case ["--version"]: try Descriptor.standardOutput.write("mortise-desktop \(mortiseVersion)\n")
    default:
        throw MortiseError(
            .badInput, "These are not arguments of mortise-desktop.", advice: "Run `mortise-desktop --help`.")
    }
}

/// Gives the outcome to the command that started this process.
private func report(_ work: () throws -> [Finding]) throws {
    let outcome: Message
    do { outcome = .done(try work().encoded) } catch { outcome = .failure(MortiseError(fromBusOr: error)) }
    try Channel(.standardInput).send(outcome)
}

func warn(_ text: String) { try? Descriptor.standardError.write("mortise-desktop: \(text)\n") }

/// In seconds since 1970.
var now: Int64 { Machine.wallTime.components.seconds }

extension Bus {
    static func session() throws -> Bus {
        guard
            let address = environment("DBUS_SESSION_BUS_ADDRESS")
                ?? environment("XDG_RUNTIME_DIR").map({ "unix:path=\($0)/bus" }),
            let library = mortise_load_bus()?.pointee, let bus = try? Bus(address: address, library: library)
        else {
            throw MortiseError(
                .unavailable, "There is no session bus to connect to.",
                advice: "Run this in your desktop session, with libsystemd installed.")
        }
        return bus
    }

    func activate(_ name: String) throws {
        try ask("StartServiceByName", of: Self.daemon, with: [.text(name), .number(0)])
    }

    /// The unique name of whoever has `name`.
    func owner(of name: String) -> String? {
        try? ask("GetNameOwner", of: Self.daemon, with: [.text(name)])[0].asText
    }

    func process(of name: String) -> pid_t? {
        (try? ask("GetConnectionUnixProcessID", of: Self.daemon, with: [.text(name)])[0].asNumber).flatMap(
            pid_t.init(exactly:))
    }
}

extension MortiseError {
    init(fromBusOr error: any Error) {
        guard let error = error as? BusError else {
            self.init(error)
            return
        }
        self.init(.failed, "The session bus answered: \(error.message.inert) (\(error.name))")
    }
}
