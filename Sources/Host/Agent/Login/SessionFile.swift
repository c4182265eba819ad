import Glibc
import MortiseCore

/// One user's open sessions, saved so that a restarted agent finds them.
struct SessionFile {
    typealias Entry = (name: String, host: HostProcess.Identity)

    let path: String

    /// Empty if the file is missing, damaged or from another boot.
    func read() -> [Entry] {
        guard let contents = try? Files.read(path, upTo: Limits.sessionFileBytes) else { return [] }
        let entries = try? ByteReader.decode(contents) { reader -> [Entry] in
            let boot = try reader.text()
            let entries = try reader.list { reader -> Entry in
                (
                    try reader.text(),
                    HostProcess.Identity(pid: pid_t(clamping: try reader.u32()), start: try reader.i64())
                )
            }
            return boot == Machine.bootID ? entries : []
        }
        return entries ?? []
    }

    /// Not synced, since a power cut ends every session anyway.
    func write(_ entries: [Entry]) throws {
        guard !entries.isEmpty else { return _ = unlink(path) }
        let contents = ByteWriter.secret { writer in
            writer.text(Machine.bootID)
            writer.list(entries) { writer, entry in
                writer.text(entry.name)
                writer.u32(Int(entry.host.pid))
                writer.i64(entry.host.start)
            }
        }
        try Files.makeFolder(Files.parent(of: path))
        try Descriptor(writing: path + ".new", afresh: true).write(contents)
        try systemCall("replace \(path)") { rename(path + ".new", path) }
    }
}
