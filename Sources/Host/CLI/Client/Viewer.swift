import Glibc
import MortiseBase
import MortiseWire

/// Runs a viewer on the agent's file. The agent, this command and a watchdog can each empty that file.
struct Viewer {
    let loan: Client.LentDescriptor

    /// Returns the viewer's status. `{}` among `words` stands for the file, which otherwise goes last.
    func run(_ words: [String]) throws -> Int32 {
        var watchdog: ViewerWatchdog?
        defer {
            emptyFile()
            extendLifetime(watchdog)
        }
        watchdog = try ViewerWatchdog(of: loan.file, watching: loan.channel.socket)
        try awaitContents()
        // The viewer's own descriptor is for reading only, and starts at the beginning.
        let readable = loan.shared.path == nil ? try loan.file.reopenedForReading() : nil
        let path = readable.map { "/proc/self/fd/\($0.number)" } ?? loan.shared.path ?? ""
        let arguments = words.dropFirst().map(Self.partsAroundPlaceholders)
        let isNamed = arguments.contains { $0.count > 1 }
        let command = [words[0]] + arguments.map { $0.joined(separator: path) } + (isNamed ? [] : [path])

        var wasCutShort = false
        let child = ChildProcess(words: command, inherited: readable)
        let status = try child.run(watching: loan.channel.socket) {
            emptyFile()
            wasCutShort = true
        }
        if wasCutShort { console.note("The vault was locked or its agent ended, so the viewer's file was emptied.") }
        try? loan.channel.send(.answer(Secret(copying: [])))
        return status
    }

    /// The standard library splits at a substring only through its regex module, which every command would then load.
    private static func partsAroundPlaceholders(in word: String) -> [String] {
        var parts = [String]()
        var rest = word.utf8[...]
        while let start = rest.indices.first(where: { rest[$0...].starts(with: "{}".utf8) }) {
            parts.append(String(decoding: rest[..<start], as: UTF8.self))
            rest = rest[start...].dropFirst(2)
        }
        return parts + [String(decoding: rest, as: UTF8.self)]
    }

    private func awaitContents() throws {
        let progress = Progress("Opening", of: loan.shared.size)
        while true {
            guard case .filled(let count) = try loan.receive() else { throw Client.disconnected }
            if count == 0 { return }
            progress.advance(by: count)
        }
    }

    private func emptyFile() {
        try? loan.file.empty()
        // The system agent's folder is not this user's to change. That agent removes the empty file itself.
        if let path = loan.shared.path { unlink(path) }
    }
}
