import Glibc

/// An open file, folder, pipe or socket, closed when its last reference goes.
package final class Descriptor: Sendable {
    package static let standardInput = Descriptor(0, name: "standard input")
    package static let standardOutput = Descriptor(1, name: "standard output")
    package static let standardError = Descriptor(2, name: "standard error")

    package let number: Int32
    /// How error messages refer to it.
    package let name: String

    package init(_ number: Int32, name: String) {
        self.number = number
        self.name = name
    }

    /// Opens `path`. A file that this creates is private to its owner.
    package convenience init(path: String, flags: Int32 = O_RDONLY) throws(SystemError) {
        self.init(try systemCall("open \(path)") { open(path, flags | O_CLOEXEC | O_NOCTTY, 0o600) }, name: path)
    }

    /// Opens a file for writing, creating it if needed. With `afresh` it is truncated. Fails on a symbolic link.
    package convenience init(writing path: String, afresh: Bool) throws(SystemError) {
        try self.init(path: path, flags: O_WRONLY | O_CREAT | O_NOFOLLOW | (afresh ? O_TRUNC : 0))
    }

    /// Opens a file for reading and writing.
    package convenience init(updating path: String) throws(SystemError) { try self.init(path: path, flags: O_RDWR) }

    /// Opens a file for reading and writing, creating it if needed. Fails on a symbolic link.
    package convenience init(updatingOrMaking path: String) throws(SystemError) {
        try self.init(path: path, flags: O_RDWR | O_CREAT | O_NOFOLLOW)
    }

    deinit { close(number) }

    package var isTerminal: Bool { isatty(number) == 1 }

    package func status() throws(SystemError) -> stat {
        var status = stat()
        try systemCall("look at \(name)") { fstat(number, &status) }
        return status
    }

    package func isSameFile(as other: stat) throws(SystemError) -> Bool {
        let own = try status()
        return (own.st_dev, own.st_ino) == (other.st_dev, other.st_ino)
    }

    /// Waits at most `time` for data or the end of the stream. Returns false only if the time ran out.
    package func isReadable(within time: Duration) -> Bool {
        let deadline = Machine.uptime + time
        var entry = pollfd(fd: number, events: Int16(POLLIN), revents: 0)
        let ready = try? systemCall("wait") {
            poll(&entry, 1, Int32(clamping: max(0, (deadline - Machine.uptime).milliseconds)))
        }
        return ready != 0
    }

    /// Makes one read of at most `count` bytes. The result is empty only at the end of the file.
    package func readSome(upTo count: Int) throws(SystemError) -> Secret {
        try Secret(capacity: count) { buffer throws(SystemError) in
            try systemCall("read \(name)") { Glibc.read(number, buffer.start, count) }
        }
    }

    /// Reads `count` bytes, or fewer only at the end of the file.
    package func read(upTo count: Int) throws(SystemError) -> Secret {
        var writer = ByteWriter()
        while writer.count < count {
            // Memory grows with the data that arrives, not with `count`. Each part's whole buffer is wiped, however
            // little a pipe has put in it, so parts are kept small.
            let part = try readSome(upTo: min(count - writer.count, max(4096, writer.count), 256 << 10))
            if part.count == 0 { break }
            writer.append(part)
        }
        return writer.written
    }

    package func write(_ secret: Secret) throws(SystemError) {
        try secret.withExposedBytes { bytes throws(SystemError) in
            var done = 0
            while done < bytes.count {
                done += try systemCall("write to \(name)") {
                    Glibc.write(number, bytes.start + done, bytes.count - done)
                }
            }
        }
    }

    package func write(_ text: String) throws(SystemError) { try write(Secret(copying: text.utf8)) }

    package func sync() throws(SystemError) { try systemCall("save \(name)") { fsync(number) } }

    /// Takes an exclusive `flock` that lasts until the descriptor is closed. Returns false if someone else holds it.
    package func tryLock() throws(SystemError) -> Bool {
        try systemCallSucceeds("lock \(name)", tolerating: EWOULDBLOCK) { flock(number, LOCK_EX | LOCK_NB) }
    }
}
