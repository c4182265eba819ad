import Glibc
import MortiseSystem
import Synchronization

/// Empties a directory whose contents exist elsewhere.
struct TreeRemover {
    let walk: ParallelWalk

    /// Removes all of an unfinished copy.
    func empty(_ directory: Descriptor) throws { try empty(directory, keeping: nil) }

    /// Removes each entry that `copy` has too, unless it is newer here. Returns whether that left nothing.
    ///
    /// A program that had entered the old tree may have written there after the switch, and that must not be lost.
    @discardableResult
    func empty(_ directory: Descriptor, keeping copy: Descriptor?) throws -> Bool {
        let mode = try directory.status().st_mode
        if mode & S_IRWXU != S_IRWXU {
            try systemCall("remove \(directory.name)") { fchmod(directory.number, mode & 0o7777 | S_IRWXU) }
        }
        let isEmpty = Atomic(true)
        try walk.forEach(Entry.all(in: directory)) { entry in
            guard try prepareRemoval(of: entry, keeping: copy) else {
                return isEmpty.store(false, ordering: .relaxed)
            }
            try systemCall("remove \(entry.path)") {
                unlinkat(directory.number, entry.name, entry.isDirectory ? AT_REMOVEDIR : 0)
            }
        }
        return isEmpty.load(ordering: .relaxed)
    }

    /// Empties the entry if it is a directory. Returns whether it may go.
    private func prepareRemoval(of entry: Entry, keeping copy: Descriptor?) throws -> Bool {
        guard let copy else { return try !entry.isDirectory || empty(entry.open(), keeping: nil) }
        guard let twin = try? Entry(entry.name, in: copy), twin.type == entry.type else { return false }
        guard !entry.isDirectory else { return try empty(entry.open(), keeping: twin.open()) }
        let own = entry.status.st_mtim
        return (own.tv_sec, own.tv_nsec) <= (twin.status.st_mtim.tv_sec, twin.status.st_mtim.tv_nsec)
    }
}
