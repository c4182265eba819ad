import MortiseCore
import MortiseTerminal
import MortiseWire

/// Tells the administrator something, on standard error.
func note(_ text: String) { try? Descriptor.standardError.write(text.inert + "\n") }

/// Writes a command's result.
func show(_ text: String) throws { try Descriptor.standardOutput.write(text) }

/// Throws unless the person says yes. A script is not asked.
func confirmAtTerminal(_ question: String) throws {
    guard Descriptor.standardInput.isTerminal else { return }
    Interruption.install(json: false)
    guard try Terminal(on: .standardInput).asks(question, usually: false) else {
        throw MortiseError(.cancelled, "Nothing was changed.", advice: "Run it again when you are ready.")
    }
}
