import Glibc
import MortiseCore

/// A file beside the SQLite database that only takes up space, so that a revocation can be stored on a full disk.
struct DiskReserve: Sendable {
    let path: String

    /// Restores the file's full size if the disk has room. Returns whether any reserve exists.
    func refill() -> Bool {
        guard size < Limits.Server.reserveBytes else { return true }
        // Whoever holds the lock has just freed that space for a revocation.
        if let file = try? Descriptor(writing: path, afresh: false), (try? file.tryLock()) == true {
            _ = posix_fallocate(file.number, 0, Limits.Server.reserveBytes)
            extendLifetime(file)
        }
        return size > 0
    }

    /// Runs `body`. Each time that it fails for lack of space, this frees some of the reserve and runs it again.
    func spend<Result>(on body: () throws -> Result) throws -> Result {
        var lockedFile: Descriptor?
        defer { extendLifetime(lockedFile) }
        while true {
            do { return try body() } catch let failure as DatabaseFailure where failure.kind != .other {
                guard let file = lockedFile ?? (try? Descriptor(path: path, flags: O_WRONLY | O_NOFOLLOW)),
                    flock(file.number, LOCK_EX) == 0, size > 0,
                    ftruncate(file.number, max(0, size - Limits.Server.reserveStepBytes)) == 0
                else { throw failure }
                lockedFile = file
            }
        }
    }

    private var size: Int { (try? Files.size(of: path)) ?? 0 }
}
