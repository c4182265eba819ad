import CMortiseLinux
import Glibc
import MortiseSystem

extension Descriptor {
    /// A private file in memory, in which a secret can be given to another program.
    package convenience init(inMemoryHolding contents: Secret) throws {
        self.init(try systemCall("make a file in memory") { mortise_memory_file() }, name: "a file in memory")
        try systemCall("make \(name) private") { fchmod(number, 0o600) }
        try contents.withExposedBytes { try write($0, at: 0) }
    }
}
