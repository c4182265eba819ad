import MortiseCore
import MortiseWire

/// Tells the administrator something, on standard error.
func note(_ text: String) { try? Descriptor.standardError.write(text.inert + "\n") }

/// Writes a command's result.
func show(_ text: String) throws { try Descriptor.standardOutput.write(text) }
