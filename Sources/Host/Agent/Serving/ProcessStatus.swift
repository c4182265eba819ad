import Glibc
import MortiseCore

/// What /proc says of a process.
struct ProcessStatus {
    let pid: pid_t
    let name: String
    /// In clock ticks since boot.
    let start: Int64
    private let parentID: pid_t

    var parent: ProcessStatus? { ProcessStatus(of: parentID) }

    /// Nil if it has ended, or /proc does not show it.
    init?(of pid: pid_t) {
        // The second field is the program's name in brackets, which may hold any byte.
        guard let line = (try? Files.read("/proc/\(pid)/stat", upTo: 4096))?.withExposedBytes({ Array($0) }),
            let nameStart = line.firstIndex(of: UInt8(ascii: "(")), let nameEnd = line.lastIndex(of: UInt8(ascii: ")"))
        else { return nil }
        let rest = line[(nameEnd + 1)...].split(separator: UInt8(ascii: " "))
        func field(_ number: Int) -> Int64? {
            rest.dropFirst(number - 3).first.flatMap { Int64(String(decoding: $0, as: UTF8.self)) }
        }
        guard let parentID = field(4), let start = field(22) else { return nil }
        self.pid = pid
        name = String(decoding: line[(nameStart + 1)..<nameEnd], as: UTF8.self)
        self.start = start
        self.parentID = pid_t(clamping: parentID)
    }
}
