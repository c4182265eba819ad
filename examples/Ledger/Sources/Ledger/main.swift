import Glibc
import MortiseEngine
import MortiseFIDO2
import MortiseFactors
import SQLCipher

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
do {
    guard CommandLine.argc == 3 else { throw MortiseError(.badInput, "Usage: ledger FOLDER SQL") }
    let folder = CommandLine.arguments[1]
    let keys = SecurityKey(devices: getenv("LEDGER_KEY").map { [String(cString: $0)] })
    let engine = try UnlockEngine(
        header: HeaderFile(at: "\(folder)/data/header"), factors: Registry([Password(), RecoveryKey(), keys]),
        deviceKey: SoftwareDeviceKey(folder: "\(folder)/device"))
    let both = try Policy(json: #"{"unlockWith": ["fido2+password"]}"#.utf8)
    let isNew = engine.status().state == .unenrolled
    let unlocked = try isNew ? engine.provision(policy: both, asking: terminal) : engine.unlock(asking: terminal)
    let databaseKey = try unlocked.key(named: "database")

    var database: OpaquePointer?
    defer { sqlite3_close(database) }
    func check(_ result: Int32) throws {
        guard result == SQLITE_OK else { throw MortiseError(.failed, String(cString: sqlite3_errmsg(database))) }
    }
    let printRow: sqlite3_callback = { _, count, values, _ in
        print((0..<Int(count)).map { values?[$0].map { String(cString: $0) } ?? "" }.joined(separator: "|"))
        return SQLITE_OK
    }
    try check(sqlite3_open("\(folder)/data/ledger.db", &database))
    try check(databaseKey.withExposedBytes { sqlite3_key(database, $0.baseAddress, Int32($0.count)) })
    try check(sqlite3_exec(database, CommandLine.arguments[2], printRow, nil, nil))
} catch let error as MortiseError {
    terminal.say(error.message)
    exit(Int32(error.code.rawValue))
}
