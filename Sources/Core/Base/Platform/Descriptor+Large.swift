import CLinux
import Glibc

// Files that are too large to hold in memory.
extension Descriptor {
    /// Makes a file that is private to its owner, where there is none.
    package convenience init(creating path: String) throws(SystemError) {
        try self.init(path: path, flags: O_RDWR | O_CREAT | O_EXCL)
    }

    /// Fills `buffer`, and returns its length, or less only at the end of the file.
    package func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws(SystemError) -> Int {
        var done = 0
        while done < buffer.count {
            let count = try systemCall("read \(name)") {
                pread(number, buffer.start + done, buffer.count - done, offset + done)
            }
            if count == 0 { break }
            done += count
        }
        return done
    }

    package func write(_ bytes: UnsafeRawBufferPointer, at offset: Int) throws(SystemError) {
        var done = 0
        while done < bytes.count {
            done += try systemCall("write to \(name)") {
                pwrite(number, bytes.start + done, bytes.count - done, offset + done)
            }
        }
    }

    /// Sets the disk to work on `range`, and waits for an earlier one. Only ``sync()`` makes either durable.
    package func startSaving(_ range: Range<Int>, awaiting earlier: Range<Int>) throws(SystemError) {
        for (range, waits) in [(range, false), (earlier, true)] where !range.isEmpty {
            try systemCall("save \(name)") { mortise_write_back(number, range.lowerBound, range.count, waits) }
        }
    }

    /// The same for a file that is growing, but for its end: a page on its way to the disk may hold up the next write.
    package func startSavingWholeMiB() throws(SystemError) {
        try startSaving(0..<((status().st_size >> 20) << 20), awaiting: 0..<0)
    }

    /// Lets the kernel drop a range that is on the disk from its cache. It is only advice.
    package func uncache(_ range: Range<Int>) {
        if !range.isEmpty { posix_fadvise(number, range.lowerBound, range.count, POSIX_FADV_DONTNEED) }
    }

    /// The same file, opened anew for reading only, from its start.
    package func reopenedForReading() throws(SystemError) -> Descriptor {
        try Descriptor(path: "/proc/self/fd/\(number)")
    }

    /// Takes away its contents, for all who have it open.
    package func empty() throws(SystemError) { try systemCall("empty \(name)") { ftruncate(number, 0) } }
}

extension Files {
    /// What a folder holds, which is nothing if there is no such folder.
    package static func names(in path: String) throws(SystemError) -> [String] {
        guard let folder = opendir(path) else {
            let error = SystemError(code: errno, action: "list \(path)")
            guard error.isMissing else { throw error }
            return []
        }
        defer { closedir(folder) }
        var names: [String] = []
        while let entry = readdir(folder) {
            // An entry is only as long as its name, so the field must not be copied whole.
            let offset = MemoryLayout<dirent>.offset(of: \.d_name) ?? 0
            names.append(String(cString: (UnsafeRawPointer(entry) + offset).assumingMemoryBound(to: CChar.self)))
        }
        return names.filter { $0 != "." && $0 != ".." }
    }

    /// Renames many files of one folder, for the price of one sync.
    package static func rename(_ names: [(old: String, new: String)], in folder: String) throws(SystemError) {
        for (old, new) in names {
            try systemCall("rename \(folder)/\(old)") { Glibc.rename("\(folder)/\(old)", "\(folder)/\(new)") }
        }
        if let last = names.last { try syncFolder(holding: "\(folder)/\(last.new)") }
    }

    /// Removes a folder, if there is one, with all that it holds. It follows no symbolic link.
    package static func removeFolder(_ path: String) throws(SystemError) {
        guard unlink(path) != 0, errno != ENOENT else { return }
        guard errno == EISDIR else { throw SystemError(code: errno, action: "remove \(path)") }
        for name in try names(in: path) { try removeFolder("\(path)/\(name)") }
        try systemCall("remove \(path)") { rmdir(path) }
        try syncFolder(holding: path)
    }
}
