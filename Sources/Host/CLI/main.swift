import Glibc
import MortiseBase
import MortiseWire

// Known before the rest is parsed, so that a usage error is reported in JSON too.
let console = Console(isJSON: CommandLine.arguments.dropFirst().prefix { $0 != "--" }.contains("--json"))

do {
    Child.usualMask = umask(0o077)
    try hardenProcess()
    Interruption.install(json: console.isJSON)
    let words = try (1..<max(1, Int(CommandLine.argc))).map { index in
        guard let word = CommandLine.unsafeArgv[index].flatMap({ String(validatingCString: $0) }) else {
            throw MortiseError(
                .badInput, "Argument \(index) is not UTF-8 text.", remedy: .advice("Names and paths must be UTF-8."))
        }
        return word
    }
    try Invocation.run(words, console: console)
    try console.finish()
} catch {
    var error = MortiseError(error)
    if error.code == .unenrolled, let advice = Adoption.advice {
        error = MortiseError(.unenrolled, error.message, remedy: .advice(advice))
    }
    console.fail(error)
    exit(Int32(error.code.rawValue))
}
