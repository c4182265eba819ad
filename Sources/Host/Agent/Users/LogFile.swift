import Glibc
import MortiseCore
import Synchronization

/// Lines of a log, in two files of bounded size.
final class LogFile: Sendable {
    struct Line {
        /// In RFC 3339, to the second.
        let time: Substring
        /// Orders the lines of one second, across files.
        let microseconds: Int
        let text: Substring

        fileprivate init(_ stored: Substring) {
            let stamp = stored.prefix { $0 != " " }
            let parts = stamp.dropLast().split(separator: ".")
            time = (parts.first ?? "") + "Z"
            microseconds = parts.dropFirst().first.flatMap { Int($0) } ?? 0
            text = stored.dropFirst(stamp.count + 1)
        }
    }

    private let path: String
    private let writing = Mutex(())

    init(path: String) { self.path = path }

    /// Best effort: a log that cannot be written must not stop an unlock.
    func append(_ text: String) {
        try? writing.withLock { _ in
            let now = Machine.wallTime
            let fraction = String(1_000_000 + now.components.attoseconds / 1_000_000_000_000).dropFirst()
            let size = try Files.size(of: path)
            if size == nil { try Files.makeFolder(Files.parent(of: path)) }
            if size ?? 0 >= Limits.logBytes { try Files.rename(path, to: path + ".old") }
            try Descriptor(path: path, flags: O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW)
                .write("\(now.timestamp.dropLast()).\(fraction)Z \(text)\n")
        }
    }

    /// The lines that are kept, oldest first.
    func lines() throws -> [Line] {
        let files = try writing.withLock { _ in
            try [path + ".old", path].compactMap { try Files.read($0, upTo: 2 * Limits.logBytes) }
        }
        return files.flatMap { file in
            file.withExposedBytes { $0.split(separator: 10).map { Line(String(decoding: $0, as: UTF8.self)[...]) } }
        }
    }

    func move(to other: LogFile) {
        other.erase()
        writing.withLock { _ in
            for ending in [".old", ""] { try? Files.rename(path + ending, to: other.path + ending) }
        }
    }

    func erase() { writing.withLock { _ in for file in [path + ".old", path] { try? Files.remove(file) } } }
}
