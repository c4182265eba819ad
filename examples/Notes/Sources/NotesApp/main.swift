import Glibc
import MortiseCore

let terminal = Terminal()
let words = Array(CommandLine.arguments.dropFirst())
let operands = Array(words.dropFirst())

do {
    guard let home = getenv("HOME") else { throw MortiseError(.failed, "HOME is not set.") }
    let notebook = try Notebook(home: String(cString: home), terminal: terminal)
    switch (words.first, operands.count) {
    case ("create", 0): try notebook.create()
    case ("add", 1...2): try notebook.add(operands[0], with: operands.dropFirst().first)
    case ("read", 1...2): try notebook.read(operands[0], with: operands.dropFirst().first)
    case ("enrol", 1): try notebook.enrolStick(at: operands[0])
    case ("recover", 0): try notebook.recover()
    default:
        throw MortiseError(.badInput, "Usage: notes create | add NAME [WAY] | read NAME [WAY] | enrol FOLDER | recover")
    }
} catch let error as MortiseError {
    terminal.say(error.message)
    if let advice = error.advice { terminal.say(advice) }
    switch error.code {
    case .unenrolled: terminal.say("Run `notes create` first.")
    case .wrongSecret: terminal.say("If the password is forgotten, run `notes recover`.")
    case .unavailable, .damaged: terminal.say("If that lasts, try another way, or run `notes recover`.")
    case .notFound: terminal.say("Write it with `notes add`.")
    default: break
    }
    exit(Int32(error.code.rawValue))
}
