import Glibc
import MortiseBase
import MortiseWire

/// Runs the command line, and exits with the status of whatever goes wrong.
func runProgram() {
    // Known before the rest is parsed, so that a usage error is reported in JSON too. That includes a word that is
    // not UTF-8, which `commandLineWords` refuses.
    let console = Console(isJSON: CommandLine.arguments.dropFirst().prefix { $0 != "--" }.contains("--json"))
    do {
        Child.usualMask = umask(0o077)
        try hardenProcess()
        Interruption.install(json: console.isJSON)
        try Invocation.run(commandLineWords(), console: console)
        try console.finish()
    } catch {
        var error = MortiseError(error)
        if error.code == .unenrolled, let advice = Adoption.advice {
            error = MortiseError(.unenrolled, error.message, remedy: .advice(advice))
        }
        console.fail(error)
        exit(Int32(error.code.rawValue))
    }
}
