import CMortiseLinux
import Glibc

// Files that are too large to hold in memory.
extension Descriptor {
    /// Creates a file that only its owner can access. Fails if the path exists.
    package convenience init(creating path: String) throws(SystemError) {
        try self.init(path: path, flags: O_RDWR | O_CREAT | O_EXCL)
    }

    /// Fills `buffer` and returns the number of bytes read, which is smaller only at the end of the file.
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

    /// Visits the file from `offset` on in blocks of `count` bytes, or fewer at its end. False if a read fails.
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

    /// Starts writing `range` to the disk, and waits until `earlier` is written. Only ``sync()`` makes either durable.
    package func startSaving(_ range: Range<Int>, awaiting earlier: Range<Int>) throws(SystemError) {
        for (range, waits) in [(range, false), (earlier, true)] where !range.isEmpty {
            try systemCall("save \(name)") { mortise_write_back(number, range.lowerBound, range.count, waits) }
        }
    }

    /// Starts saving a growing file, except its last partial MiB: a page in flight could delay the next write.
    package func startSavingWholeMiB() throws(SystemError) {
        try startSaving(0..<((status().st_size >> 20) << 20), awaiting: 0..<0)
    }

    /// Lets the kernel drop a range that is on the disk from its cache. It is only advice.
    package func uncache(_ range: Range<Int>) {
        if !range.isEmpty { posix_fadvise(number, range.lowerBound, range.count, POSIX_FADV_DONTNEED) }
    }

    /// Like ``sync()``, but skips the file's timestamps, which a reader does not need.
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

    /// Takes an `fcntl` lock, which SQLite honours and NFS forwards. Returns false if someone else holds it.
    package func tryRangeLock(exclusive: Bool) throws(SystemError) -> Bool {
        try systemCallSucceeds("lock \(name)", tolerating: EAGAIN, EACCES) {
            mortise_lock_whole_file(number, Int16(exclusive ? F_WRLCK : F_RDLCK))
        }
    }

    package func releaseRangeLock() throws(SystemError) {
        try systemCall("unlock \(name)") { mortise_lock_whole_file(number, Int16(F_UNLCK)) }
    }

    /// The same file, opened anew for reading only, from its start.
    package func reopenedForReading() throws(SystemError) -> Descriptor {
        try Descriptor(path: "/proc/self/fd/\(number)")
    }

    /// Truncates the file to nothing, for everyone who has it open.
    package func empty() throws(SystemError) { try systemCall("empty \(name)") { ftruncate(number, 0) } }
}
