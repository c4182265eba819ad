import CMortiseLinux
import CMortiseWipingAllocator
import Glibc
import MortiseClipboard
import MortiseCore
import MortiseWire

private let usage = """
    Usage: mortised [--system]

    Runs the Mortise agent in the foreground, until it is sent SIGTERM or SIGINT.

    Without --system it is a personal agent, which `mortise` starts by itself when it needs one.
    With --system it serves every user of the machine, and PAM. That takes root.

    """

/// The whole of `mortised`. It exits with the status of any error.
package func runAgent() {
    do { try run() } catch {
        let error = MortiseError(error)
        warn([error.message, error.remedy?.hint].compactMap { $0 }.joined(separator: " "))
        _exit(Int32(error.code.rawValue))
    }
}

private func run() throws {
    try hardenProcess()
    // Plugins hold secrets too.
    try systemCall("forbid core dumps") { mortise_forbid_cores_for_good() }
    mortise_configure_heap()
    stopCountingDatabaseMemory()
    // At its higher levels, the TPM software stack logs secrets.
    setenv("TSS2_LOG", "all+none", 1)
    switch try commandLineWords() {
    case []:
        try Server(Agent(Settings(isSystem: false))).run()
    case ["--system"]:
        try Server(Agent(Settings(isSystem: true))).run()
    case ["--on-demand"]:
        // Started by `mortise`, which reads standard error until it closes. Inherited pipes must not stay open.
        setsid()
        mortise_close_from(3)
        let server = try Server(Agent(Settings(isSystem: false)))
        dup2(STDOUT_FILENO, STDERR_FILENO)
        try server.run()
    case ["--serve-once"]:
        // Started by `mortise` where no socket can be made. The vault is closed before the answer, so that the next
        // helper can open it.
        detachFromCommand(closingFrom: 3)
        let connection = try Connection(.standardInput)
        connection.serve {
            let agent = try Agent(Settings(isSystem: false))
            return try RequestHandler(context: RequestContext(agent: agent, connection: connection, request: $0))
                .perform()
        }
    case ["--check-plugin"]:
        // Started by `mortise plugin check`. Ctrl-C must not end it before it has ended the plugin.
        detachFromCommand(closingFrom: nil)
        let connection = try Connection(.standardInput)
        connection.serve { try PluginCheck(connection: connection, request: $0).findings().encoded }
    case ["--hold-clipboard"]:
        // Started by `mortise get --clip`, which it outlives. It is no agent, and opens no vault.
        detachFromCommand(closingFrom: 4)
        try systemCall("leave the current folder") { chdir("/") }
        try Clipboard.hold(for: Channel(.standardInput), until: Descriptor(3, name: "the agent"))
    case ["--hold-edit-folder"]:
        // Started by `mortise edit`. It must survive whatever kills that command's job.
        detachFromCommand(closingFrom: 3)
        try EditFolder.hold(for: Channel(.standardInput))
    case ["--watch-folders"]:
        // Started by an agent that has opened a folder. It must survive whatever kills that agent's job.
        detachFromCommand(closingFrom: 3)
        try FolderWatchdog.watch(Channel(.standardInput))
    case ["--help"], ["-h"]:
        try Descriptor.standardOutput.write(usage)
    case ["--version"]:
        try Descriptor.standardOutput.write("mortised \(mortiseVersion)\n")
    default:
        throw MortiseError(.badInput, "These are not arguments of mortised.", advice: "Run `mortised --help`.")
    }
}

/// Puts a helper in a session of its own, where the terminal's signals do not reach it, and closes inherited descriptors.
private func detachFromCommand(closingFrom first: UInt32?) {
    setsid()
    signal(SIGPIPE, SIG_IGN)
    if let first { mortise_close_from(numericCast(first)) }
}
