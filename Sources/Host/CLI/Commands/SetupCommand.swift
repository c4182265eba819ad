import Glibc
import MortiseSystem
import MortiseWire

extension Command {
    static let setup = Command(
        synopsis: "setup", summary: "Set up the vault, keys, login, keyring and backups, a step at a time",
        options: [.undo, .dryRun], streams: true,
        details: """
            It shows the commands of each step and asks before it runs them, with sudo only where they need root. A new
            PAM stack is tried on a private copy before it takes effect. Run it again at any time: it skips what is done.

            --undo offers to take each step back. The vault, its factors and its backups stay, and so does the system agent.
            """,
        examples: ["mortise setup", "mortise setup --dry-run", "mortise setup --undo"]
    ) { line in
        // The kernel keeps the UID that logged in, or -1.
        let loginUID = try Files.read("/proc/self/loginuid", upTo: 16)?.withExposedBytes {
            uid_t(String(decoding: $0, as: UTF8.self))
        }
        let isRootsOwnLogin = environment("SUDO_USER") ?? "root" == "root" && [nil, 0, .max].contains(loginUID)
        guard geteuid() != 0 || isRootsOwnLogin else {
            throw MortiseError(
                .badInput, "Under sudo or su this would set up root's vault, and not yours.",
                advice: "Run `mortise setup` as yourself. It asks for root where it needs that.")
        }
        let isDryRun = line.has(.dryRun)
        let terminal = isDryRun ? nil : Terminal()
        guard isDryRun || terminal != nil else {
            throw MortiseError(
                .inputNeeded, "There is no terminal at which to ask about each step.",
                advice: "Run this at a terminal. For a script, `mortise setup --dry-run` lists the commands.")
        }
        let guide = try SetupGuide(client: Client(line), terminal: terminal)
        try guide.showSurvey()
        let hadLoginLines = guide.hasLoginLines
        try guide.walk(through: line.has(.undo) ? SetupStep.undo : SetupStep.setup)
        let ending =
            isDryRun
            ? "Nothing was changed."
            : line.has(.undo)
                ? "That is all. Your vault stays; `mortise destroy` would erase it."
                : "That is all. `mortise doctor` checks it, and `mortise setup --undo` takes it back."
        try Descriptor.standardOutput.write("\n\(ending)\n")
        guard !isDryRun, guide.hasLoginLines, !hadLoginLines else { return }
        // The agent does not know of a session that began without the session line.
        console.note("Log out and in again. The vault locks at a logout only if that login began after now.")
    }
}

extension Option {
    fileprivate static let undo = Option("--undo", nil, "Offer to take each step back")
}
