import Glibc
import MortiseCore
import MortiseWire

// A closure here would be the main actor's, and would bring the concurrency runtime into the program.
do { try runProgram() } catch {
    let error = MortiseError(error)
    try? Descriptor.standardError.write(
        ([error.message] + [error.remedy?.hint].compactMap { $0 }).joined(separator: " ") + "\n")
    _exit(Int32(error.code.rawValue))
}
