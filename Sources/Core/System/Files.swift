import Glibc

/// Operations on paths. Each change is on the disk when it returns.
package enum Files {
    /// The facts about `path`, or nil if there is nothing there.
    package static func status(of path: String) throws(SystemError) -> stat? {
        var status = stat()
        do { try systemCall("look at \(path)") { stat(path, &status) } } catch {
            guard error.isMissing else { throw error }
            return nil
        }
        return status
    }

    package static func size(of path: String) throws(SystemError) -> Int? { try status(of: path)?.st_size }

    package static func exists(_ path: String) throws(SystemError) -> Bool { try status(of: path) != nil }

    package static func isWritable(_ path: String) -> Bool { access(path, W_OK) == 0 }

    package static func hasOtherNames(_ path: String) throws(SystemError) -> Bool {
        try status(of: path)?.st_nlink ?? 0 > 1
    }

    /// The first `limit` bytes of a file, or nil if there is none.
    package static func read(_ path: String, upTo limit: Int) throws(SystemError) -> Secret? {
        do { return try Descriptor(path: path).read(upTo: limit) } catch {
            guard error.isMissing else { throw error }
            return nil
        }
    }

    package static func parent(of path: String) -> String {
        let parts = path.utf8.split(separator: UInt8(ascii: "/")).dropLast()
        let joined = parts.map { String(decoding: $0, as: UTF8.self) }.joined(separator: "/")
        return path.utf8.first == UInt8(ascii: "/") ? "/" + joined : joined.isEmpty ? "." : joined
    }

    /// Makes a folder and its parents, where they are missing.
    package static func makeFolder(_ path: String, mode: mode_t = 0o700) throws(SystemError) {
        guard try !exists(path) else { return }
        if parent(of: path) != path { try makeFolder(parent(of: path), mode: mode) }
        do { try systemCall("create the folder \(path)") { mkdir(path, mode) } } catch {
            guard error.code == EEXIST else { throw error }
            return
        }
        // The umask must neither open a private folder nor close a public one.
        try systemCall("set the permissions of \(path)") { chmod(path, mode) }
        try syncFolder(holding: path)
    }

    /// Replaces a file so that a crash leaves either the old contents or the new.
    package static func replace(_ path: String, with contents: Secret) throws(SystemError) {
        let file = try Descriptor(writing: path + ".new", afresh: true)
        try file.write(contents)
        try file.sync()
        try rename(file.name, to: path)
    }

    /// Makes an empty file, private to its owner, unless there is one already.
    package static func touch(_ path: String) throws(SystemError) {
        try Descriptor(writing: path, afresh: false).sync()
        try syncFolder(holding: path)
    }

    /// Of many renames in one folder, only the last needs `syncing`.
    package static func rename(_ path: String, to newPath: String, syncing: Bool = true) throws(SystemError) {
        try systemCall("replace \(newPath)") { Glibc.rename(path, newPath) }
        if syncing { try syncFolder(holding: newPath) }
    }

    /// Gives a file a second name.
    package static func link(_ path: String, as newPath: String) throws(SystemError) {
        try systemCall("keep \(path) as \(newPath)") { Glibc.link(path, newPath) }
        try syncFolder(holding: newPath)
    }

    /// Removes a file, if there is one.
    package static func remove(_ path: String) throws(SystemError) {
        do { try systemCall("remove \(path)") { unlink(path) } } catch {
            guard error.isMissing else { throw error }
            return
        }
        try syncFolder(holding: path)
    }

    /// Syncs each folder that leads to `path`, since one may have been made by a try that ended before its sync.
    ///
    /// Best effort: those that are not ours may be unreadable.
    package static func syncFolders(above path: String) {
        guard parent(of: path) != path else { return }
        try? syncFolder(holding: path)
        syncFolders(above: parent(of: path))
    }

    package static func syncFolder(holding path: String) throws(SystemError) {
        try Descriptor(path: parent(of: path), flags: O_RDONLY | O_DIRECTORY).sync()
    }
}
