import Glibc
import MortiseEngine

/// A file that holds a key. The bytes go straight between the file and a `Secret`, so no copy is left unwiped.
struct KeyFile {
    private let path: String

    init(newIn folder: String) { path = "\(folder)/mortise-\(String(UInt64.random(in: 0 ... .max), radix: 16)).key" }

    init(state: [UInt8]) { path = String(decoding: state, as: UTF8.self) }

    var state: [UInt8] { Array(path.utf8) }

    var exists: Bool { access(path, F_OK) == 0 }

    func create(holding key: Secret) throws {
        let file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
        guard file >= 0 else { throw failure(to: "create") }
        defer { close(file) }
        let written = key.withExposedBytes { write(file, $0.baseAddress, $0.count) }
        // Synced, because the stick may be pulled out as soon as it is enrolled.
        guard written == key.count, fsync(file) == 0 else {
            defer { remove() }
            throw failure(to: "write")
        }
    }

    func read() throws -> Secret {
        let file = open(path, O_RDONLY | O_CLOEXEC)
        guard file >= 0 else { throw failure(to: "open") }
        defer { close(file) }
        return try Secret(capacity: 32) { buffer in
            let count = Glibc.read(file, buffer.baseAddress, buffer.count)
            guard count >= 0 else { throw failure(to: "read") }
            return count
        }
    }

    func remove() { unlink(path) }

    private func failure(to action: String) -> FactorError {
        let cause = String(cString: strerror(errno))
        return FactorError(.broken, "Cannot \(action) \(path): \(cause).")
    }
}
