import Glibc
import MortiseCore
import MortiseFactors
import MortiseHTTP

// An offline cache of an account's notes, which its authority can expire and revoke.

struct Terminal: Conversation {
    let isInteractive = isatty(STDIN_FILENO) == 1

    func say(_ text: String) { _ = write(STDERR_FILENO, text + "\n", text.utf8.count + 1) }

    func ask(_ prompt: Prompt) throws -> Secret {
        guard let line = getpass("\(prompt.text): ") else { throw MortiseError(.inputNeeded, "Nobody answered.") }
        defer { explicit_bzero(line, strlen(line)) }
        return Secret(copying: UnsafeRawBufferPointer(start: line, count: strlen(line)))
    }

    func handOver(_ secret: Secret, named name: String) throws {
        say("\(name): write this down.")
        let count = secret.withExposedBytes { write(STDOUT_FILENO, $0.baseAddress, $0.count) }
        guard count == secret.count, write(STDOUT_FILENO, "\n", 1) == 1 else {
            throw MortiseError(.failed, "No output.")
        }
    }
}

let terminal = Terminal()
let words = Array(CommandLine.arguments.dropFirst())
do {
    guard let home = getenv("HOME").map({ String(cString: $0) }) else {
        throw MortiseError(.failed, "HOME is not set.")
    }
    let vault = try Vault(
        at: "\(home)/.local/share/team-notes", factors: Registry([Password(), Passcode(), RecoveryKey()]),
        deviceKey: SoftwareDeviceKey(folder: "\(home)/.local/state/team-notes"), authority: WebAuthority())
    switch (words.first, words.count) {
    case ("join", 4):
        let address = try AuthorityAddress(url: words[1], key: words[2], account: words[3])
        print(try vault.provision(at: address, asking: terminal).sync())
    case ("read", 2):
        let note = try vault.unlock(asking: terminal).record(words[1]).field("text")
        _ = note.withExposedBytes { write(STDOUT_FILENO, $0.baseAddress, $0.count) }
    case ("check-in", 1): if try vault.checkIn() { print(try vault.unlock(asking: terminal).sync()) }
    case ("sign-in", 1): try vault.signIn(asking: terminal)
    case ("status", 1):
        let status = vault.status()
        print(status.state, status.managed.map { "\($0.account), \($0.secondsLeft) seconds left" } ?? "")
    default:
        throw MortiseError(
            .badInput, "Usage: team-notes join URL KEY ACCOUNT | read NAME | check-in | sign-in | status")
    }
} catch let error as MortiseError {
    terminal.say(error.message)
    if error.code == .reconnect { terminal.say("Connect, and run `team-notes check-in` or `team-notes sign-in`.") }
    exit(Int32(error.code.rawValue))
}
