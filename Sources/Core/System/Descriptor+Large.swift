import CMortiseLinux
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

    /// Visits the file from `offset` on, in blocks of `count` bytes. Only the last is shorter. False if a read fails.
    package func forEachBlock(
        of count: Int = 256 << 10, from offset: Int = 0, _ visit: (UnsafeRawBufferPointer) throws -> Void
    ) rethrows -> Bool {
        var block = [UInt8](repeating: 0, count: count)
        var offset = offset
        while let filled = block.withUnsafeMutableBytes({ try? read(into: $0, at: offset) }) {
            if filled == 0 { return true }
            try block[..<filled].withUnsafeBytes(visit)
            offset += filled
        }
        return false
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

    /// Like ``sync()``, but without the times of the file, which a reader does not need.
    package func syncData() throws(SystemError) { try systemCall("save \(name)") { fdatasync(number) } }

    /// Claims disk space for a range, and makes the file that long if it is shorter.
    package func reserve(_ count: Int, at offset: Int) throws(SystemError) {
        let code = posix_fallocate(number, offset, count)
        guard code == 0 else { throw SystemError(code: code, action: "make room in \(name)") }
    }

    /// Gives the disk space of a range back. The range then reads as zeros.
    package func release(_ count: Int, at offset: Int) throws(SystemError) {
        try systemCall("free a part of \(name)") { mortise_punch_hole(number, offset, count) }
    }

    package func truncate(to size: Int) throws(SystemError) {
        try systemCall("shorten \(name)") { ftruncate(number, size) }
    }

    /// Takes the sort of lock that SQLite heeds and that NFS passes to other machines. False if another holder has it.
    package func tryRangeLock(exclusive: Bool) throws(SystemError) -> Bool {
        do {
            try systemCall("lock \(name)") { mortise_lock_whole_file(number, Int16(exclusive ? F_WRLCK : F_RDLCK)) }
            return true
        } catch {
            guard error.code == EAGAIN || error.code == EACCES else { throw error }
            return false
        }
    }

    package func releaseRangeLock() throws(SystemError) {
        try systemCall("unlock \(name)") { mortise_lock_whole_file(number, Int16(F_UNLCK)) }
    }

    /// The same file, opened anew for reading only, from its start.
    package func reopenedForReading() throws(SystemError) -> Descriptor {
        try Descriptor(path: "/proc/self/fd/\(number)")
    }

    /// Takes away its contents, for all who have it open.
    package func empty() throws(SystemError) { try systemCall("empty \(name)") { ftruncate(number, 0) } }
}

extension Files {
    /// What tells a file or folder from every copy of it, and stays the same when it is renamed or written.
    package static func identity(of path: String) throws(SystemError) -> [UInt8] {
        var (inode, birth): (Int64, Int64) = (0, 0)
        try systemCall("look at \(path)") { mortise_file_identity(path, &inode, &birth) }
        return ByteWriter.bytes { writer in
            writer.i64(inode)
            writer.i64(birth)
        }
    }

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

    /// Gives a file a second name, which is about to be its only one. Without hard links it is renamed at once.
    package static func keep(_ path: String, as newPath: String) throws(SystemError) {
        do { try link(path, as: newPath) } catch {
            guard error.code == EPERM else { throw error }
            try rename(path, to: newPath)
        }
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
