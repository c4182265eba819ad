import CMortiseFolders
import Glibc
import MortiseSystem
import Synchronization

/// Copies a tree with its owners, modes, times, links, extended attributes and holes.
///
/// The destination is closed to every other user until its own mode is set, which comes last.
final class TreeCopier {
    private static let chunkBytes = 4 << 20
    /// The kernel's limit on an attribute's value, and on the list of their names.
    private static let attributeBytes = 64 << 10

    private let destination: Descriptor
    private let walk: ParallelWalk
    private let progress: Turn<(Int) -> Void>
    /// Where the first copy is, below the destination, of each file that has several names.
    private let firstCopies = Mutex<[ino_t: [CChar]]>([:])

    init(into destination: Descriptor, along walk: ParallelWalk, progress: @escaping (Int) -> Void) {
        self.destination = destination
        self.walk = walk
        self.progress = Turn(progress)
    }

    func copy(_ source: Descriptor) throws {
        // Otherwise each copy would inherit the access control list of the destination's parent.
        for list in ["default", "access"] { fremovexattr(destination.number, "system.posix_acl_\(list)") }
        try systemCall("prepare \(destination.name)") { fchmod(destination.number, 0o700) }
        let top = try Entry(itself: source)
        try copyEntries(of: top, into: destination, at: [])
        try copyMetadata(of: top, into: destination)
    }

    private func copyEntries(of directory: Entry, into target: Descriptor, at place: [CChar]) throws {
        try walk.forEach(Entry.all(in: directory.open())) { [self] entry in
            guard !entry.isDirectory, entry.status.st_nlink > 1 else { return try copy(entry, into: target, at: place) }
            try firstCopies.withLock { firstCopies in
                guard let first = firstCopies[entry.status.st_ino] else {
                    firstCopies[entry.status.st_ino] = place + entry.name
                    return try copy(entry, into: target, at: place)
                }
                try systemCall("copy \(entry.path)") { linkat(destination.number, first, target.number, entry.name, 0) }
            }
        }
    }

    private func copy(_ entry: Entry, into target: Descriptor, at place: [CChar]) throws {
        try create(entry, in: target, at: place)
        try copyMetadata(of: entry, into: target)
    }

    private func create(_ entry: Entry, in target: Descriptor, at place: [CChar]) throws {
        func open(_ flags: Int32) throws -> Descriptor {
            let number = try systemCall("copy \(entry.path)") {
                openat(target.number, entry.name, flags | O_CLOEXEC, 0o600)
            }
            return Descriptor(number, name: "the copy of \(entry.path)")
        }
        switch entry.type {
        case S_IFDIR:
            try systemCall("copy \(entry.path)") { mkdirat(target.number, entry.name, 0o700) }
            let inside = place + entry.name.dropLast() + [CChar(UInt8(ascii: "/"))]
            try copyEntries(of: entry, into: open(O_RDONLY | O_DIRECTORY), at: inside)
        case S_IFREG:
            try copyData(of: entry, to: open(O_WRONLY | O_CREAT | O_EXCL))
        case S_IFLNK:
            var buffer = [CChar](repeating: 0, count: Int(PATH_MAX) + 1)
            try systemCall("read \(entry.path)") { readlinkat(entry.parent.number, entry.name, &buffer, Int(PATH_MAX)) }
            try systemCall("copy \(entry.path)") { symlinkat(buffer, target.number, entry.name) }
        default:
            try systemCall("copy \(entry.path)") {
                mknodat(target.number, entry.name, entry.type | 0o600, entry.status.st_rdev)
            }
        }
    }

    private func copyData(of entry: Entry, to copy: Descriptor) throws {
        let size = entry.status.st_size
        guard size > 0 else { return }
        let file = try entry.open()
        var offset = 0
        while offset < size, let extent = try file.dataExtent(from: offset) {
            offset = extent.lowerBound
            if offset > 0 { try systemCall("copy \(entry.path)") { lseek(copy.number, offset, SEEK_SET) } }
            while offset < extent.upperBound {
                let count = min(Self.chunkBytes, extent.upperBound - offset)
                let sent = try systemCall("copy \(entry.path)") { sendfile(copy.number, file.number, &offset, count) }
                guard sent > 0 else { throw MortiseError(changedDuringMove: entry.path) }
                try progress.take { $0(sent) }
            }
        }
        if offset < size { try copy.truncate(to: size) }
    }

    /// The order matters: a change of owner clears the set-user-ID bit and capabilities, and each step but the last
    /// changes a time.
    private func copyMetadata(of entry: Entry, into target: Descriptor) throws {
        let status = entry.status
        var action: String { "copy the owner, mode and times of \(entry.path)" }
        try systemCall(action) {
            fchownat(target.number, entry.name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW)
        }
        try copyAttributes(of: entry, into: target)
        if entry.type != S_IFLNK {
            try systemCall(action) { fchmodat(target.number, entry.name, status.st_mode & 0o7777, 0) }
        }
        try systemCall(action) {
            utimensat(target.number, entry.name, [status.st_atim, status.st_mtim], AT_SYMLINK_NOFOLLOW)
        }
    }

    private func copyAttributes(of entry: Entry, into target: Descriptor) throws {
        var action: String { "copy the extended attributes of \(entry.path)" }
        let source = entry.stablePath(in: entry.parent)
        // Given room, the kernel would first allocate as much, for each of the many files that have none.
        guard try systemCall(action, { llistxattr(source, nil, 0) }) > 0 else { return }
        var buffer = [CChar](repeating: 0, count: Self.attributeBytes)
        let length = try systemCall(action) { llistxattr(source, &buffer, Self.attributeBytes) }
        let names = buffer[..<length].split(separator: 0).map { Array($0) + [0] }
        // An access control list may take away the permission to set the others.
        let isList = { (name: [CChar]) in name.starts(with: "system.".utf8CString.dropLast()) }
        for name in names.filter({ !isList($0) }) + names.filter(isList) {
            // The seal belongs to the encrypted directory, and not to its contents.
            if target === destination, entry.path == entry.parent.name, strcmp(name, Descriptor.sealAttribute) == 0 {
                continue
            }
            let size = try systemCall(action) { lgetxattr(source, name, &buffer, Self.attributeBytes) }
            try systemCall(action) { lsetxattr(entry.stablePath(in: target), name, buffer, size, 0) }
        }
    }
}

extension Descriptor {
    /// The next range that is not a hole. Nil if only a hole follows.
    fileprivate func dataExtent(from offset: Int) throws -> Range<Int>? {
        do {
            let start = try systemCall("read \(name)") { mortise_seek_extent(number, offset, false) }
            return start..<max(start + 1, try systemCall("read \(name)") { mortise_seek_extent(number, start, true) })
        } catch {
            guard error.code == ENXIO else { throw error }
            return nil
        }
    }
}
