import Glibc
import MortiseCore
import MortiseTerminal

/// A file that the administrator named, or standard input for `-`. Reading stops as soon as it proves too large.
struct InputFile {
    private let file: Descriptor
    private let tooLarge: MortiseError
    private var room: Int

    init(_ path: String, atMost limit: Int, or tooLarge: MortiseError) throws {
        file = try openInput(path)
        room = limit
        self.tooLarge = tooLarge
        let status = try file.status()
        if status.st_mode & S_IFMT == S_IFREG, status.st_size - lseek(file.number, 0, SEEK_CUR) > limit {
            throw tooLarge
        }
    }

    /// The next `count` bytes, or fewer only at the end.
    mutating func read(upTo count: Int) throws -> Secret {
        let part: Secret
        do { part = try file.read(upTo: min(count, room + 1)) } catch { throw MortiseError(unreadable: error) }
        room -= part.count
        guard room >= 0 else { throw tooLarge }
        return part
    }

    static func contents(of path: String, atMost limit: Int, or tooLarge: MortiseError) throws -> Secret {
        var file = try InputFile(path, atMost: limit, or: tooLarge)
        return try file.read(upTo: .max)
    }

    /// Like ``contents(of:atMost:or:)``, with a standard message, for files that should be small.
    static func contents(of path: String, atMost limit: Int) throws -> Secret {
        let tooLarge = MortiseError(
            .badInput, "\(path == "-" ? "The input" : path) is larger than \(limit >> 10) KiB.",
            advice: "Check that it is the right file.")
        return try contents(of: path, atMost: limit, or: tooLarge)
    }

    /// The secret in a secret file.
    static func firstLine(of path: String) throws -> Secret {
        guard let line = try SecretFile(path: path).nextLine(watching: nil) else {
            throw MortiseError(.inputNeeded, "\(path) is empty.", advice: "Put the secret on its first line.")
        }
        return line
    }
}
