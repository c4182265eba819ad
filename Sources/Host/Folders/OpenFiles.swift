import Glibc
import MortiseSystem
import MortiseWire

/// Finds the processes that are using a directory, as far as /proc shows them to this user.
package enum OpenFiles {
    /// Names each other process that has a file under `directory` open or mapped, or works there. Nil if there is none.
    package static func holders(of directory: String, upTo mostShown: Int = 8) -> String? {
        let processes = ((try? Files.names(in: "/proc")) ?? []).compactMap { pid_t($0) }.filter { $0 != getpid() }
        // The agent looks at a folder now and then, and writes none of the person's files.
        let holders = processes.filter { name(of: $0) != "mortised" }.compactMap { pid in
            file(of: pid, under: directory).map { "\(name(of: pid).quoted) (pid \(pid)) holds \($0.quoted)" }
        }
        guard !holders.isEmpty else { return nil }
        let rest = holders.count > mostShown ? ["\(holders.count - mostShown) more"] : []
        return (holders.prefix(mostShown) + rest).joined(separator: ", ")
    }

    private static func file(of pid: pid_t, under directory: String) -> String? {
        let descriptors = ((try? Files.names(in: "/proc/\(pid)/fd")) ?? []).map { "fd/\($0)" }
        let opened = (descriptors + ["cwd"]).lazy.compactMap { linkTarget("/proc/\(pid)/\($0)") }
        return opened.first { $0.relative(to: directory) != nil } ?? mappedFile(of: pid, under: directory)
    }

    private static func mappedFile(of pid: pid_t, under directory: String) -> String? {
        let prefix = Array("\(directory)/".utf8)
        return (try? Files.read("/proc/\(pid)/maps", upTo: Limits.mountTableBytes))?.withExposedBytes { maps in
            let paths = maps.split(separator: .lineFeed).lazy.map { $0.drop { $0 != UInt8(ascii: "/") } }
            return paths.first { $0.starts(with: prefix) }.map { String(decoding: $0, as: UTF8.self) }
        }
    }

    private static func name(of pid: pid_t) -> String {
        (try? Files.read("/proc/\(pid)/comm", upTo: 64))?.withExposedBytes {
            String(decoding: $0.dropLast(), as: UTF8.self)
        } ?? ""
    }
}
