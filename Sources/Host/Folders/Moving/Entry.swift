import CMortiseFolders
import Glibc
import MortiseSystem

/// An entry of an open directory. It is reached through that directory alone, so no link or rename can redirect it.
struct Entry {
    let parent: Descriptor
    /// With its final NUL. A name need not be text.
    let name: [CChar]
    let status: stat

    init(_ name: [CChar], in parent: Descriptor) throws(SystemError) {
        var status = stat()
        try systemCall("look at \(Self.path(of: name, in: parent))") {
            fstatat(parent.number, name, &status, AT_SYMLINK_NOFOLLOW)
        }
        self.parent = parent
        self.name = name
        self.status = status
    }

    /// The directory itself, as its entry ".".
    init(itself directory: Descriptor) throws(SystemError) { try self.init(Array(".".utf8CString), in: directory) }

    /// The entries of a directory, in the order of their inodes, which is the quickest in which to visit them.
    static func all(in directory: Descriptor) throws(SystemError) -> [Entry] {
        let copy = try systemCall("list \(directory.name)") { dup(directory.number) }
        guard let stream = fdopendir(copy) else { throw SystemError(code: errno, action: "list \(directory.name)") }
        defer { closedir(stream) }
        rewinddir(stream)
        var entries: [Entry] = []
        while true {
            errno = 0
            guard let found = readdir(stream) else { break }
            let start = (UnsafeRawPointer(found) + (MemoryLayout<dirent>.offset(of: \.d_name) ?? 0))
                .assumingMemoryBound(to: CChar.self)
            guard strcmp(start, ".") != 0, strcmp(start, "..") != 0 else { continue }
            entries.append(try Entry(Array(UnsafeBufferPointer(start: start, count: strlen(start) + 1)), in: directory))
        }
        // A failure must not pass for the end of the list, or the rest would never be copied.
        guard errno == 0 else { throw SystemError(code: errno, action: "list \(directory.name)") }
        return entries.sorted { $0.status.st_ino < $1.status.st_ino }
    }

    var type: mode_t { status.st_mode & S_IFMT }

    var isDirectory: Bool { type == S_IFDIR }

    /// For messages.
    var path: String { Self.path(of: name, in: parent) }

    /// Opens the file or directory that was looked at, and fails if another has taken its name since.
    func open() throws -> Descriptor {
        let number = try systemCall("open \(path)") {
            mortise_open_entry(parent.number, name, isDirectory ? O_DIRECTORY : 0)
        }
        let opened = Descriptor(number, name: path)
        guard try opened.isSameFile(as: status) else { throw MortiseError(changedDuringMove: path) }
        return opened
    }

    /// A path to the entry of this name in `directory`, for calls that take no descriptor.
    func stablePath(in directory: Descriptor) -> [CChar] { "\(directory.stablePath)/".utf8CString.dropLast() + name }

    private static func path(of name: [CChar], in parent: Descriptor) -> String {
        let text = String(decoding: name.dropLast().lazy.map(UInt8.init(bitPattern:)), as: UTF8.self)
        return text == "." ? parent.name : "\(parent.name)/\(text)"
    }
}

extension MortiseError {
    init(changedDuringMove path: String) {
        self.init(
            .failed, "Another program changed \(path.quoted) during the move. The directory is as that left it.",
            advice: "Close what uses it, and run the command again.")
    }
}
