import CMortiseLinux
import Glibc

/// Operations on paths. Each change is on the disk when it returns.
package enum Files {
    /// The result of `stat`, or nil if `path` does not exist.
    package static func status(of path: String) throws(SystemError) -> stat? {
        var status = stat()
        let exists = try systemCallSucceeds("look at \(path)", tolerating: ENOENT, ENOTDIR) { stat(path, &status) }
        return exists ? status : nil
    }

    package static func size(of path: String) throws(SystemError) -> Int? { try status(of: path)?.st_size }

    package static func exists(_ path: String) throws(SystemError) -> Bool { try status(of: path) != nil }

    package static func isWritable(_ path: String) -> Bool { access(path, W_OK) == 0 }

    package static func hasOtherNames(_ path: String) throws(SystemError) -> Bool {
        try status(of: path)?.st_nlink ?? 0 > 1
    }

    /// The inode and birth time of a file or folder. They differ for every copy, and survive renames and writes.
    package static func identity(of path: String) throws(SystemError) -> [UInt8] {
        var inode: Int64 = 0
        var birth: Int64 = 0
        try systemCall("look at \(path)") { mortise_file_identity(path, &inode, &birth) }
        return ByteWriter.bytes { writer in
            writer.i64(inode)
            writer.i64(birth)
        }
    }

    /// The names in a folder. Empty if the folder does not exist.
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
        let isNew = try systemCallSucceeds("create the folder \(path)", tolerating: EEXIST) { mkdir(path, mode) }
        guard isNew else { return }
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

    /// Renames a file. In a series of renames in one folder, only the last needs `syncing`.
    package static func rename(_ path: String, to newPath: String, syncing: Bool = true) throws(SystemError) {
        try systemCall("replace \(newPath)") { Glibc.rename(path, newPath) }
        if syncing { try syncFolder(holding: newPath) }
    }

    /// Gives a file a second name.
    package static func link(_ path: String, as newPath: String) throws(SystemError) {
        try systemCall("keep \(path) as \(newPath)") { Glibc.link(path, newPath) }
        try syncFolder(holding: newPath)
    }

    /// Hard-links a file whose old name is about to be replaced. Without hard links, it renames the file instead.
    package static func keep(_ path: String, as newPath: String) throws(SystemError) {
        do { try link(path, as: newPath) } catch {
            guard error.code == EPERM else { throw error }
            try rename(path, to: newPath)
        }
    }

    /// Removes a file, if there is one.
    package static func remove(_ path: String) throws(SystemError) {
        let existed = try systemCallSucceeds("remove \(path)", tolerating: ENOENT, ENOTDIR) { unlink(path) }
        if existed { try syncFolder(holding: path) }
    }

    /// Removes a folder and all its contents, if it exists. Symbolic links are not followed.
    package static func removeFolder(_ path: String) throws(SystemError) {
        guard unlink(path) != 0, errno != ENOENT else { return }
        guard errno == EISDIR else { throw SystemError(code: errno, action: "remove \(path)") }
        for name in try names(in: path) { try removeFolder("\(path)/\(name)") }
        try systemCall("remove \(path)") { rmdir(path) }
        try syncFolder(holding: path)
    }

    /// Syncs each folder above `path`, since an earlier attempt may have created one and died before syncing it.
    ///
    /// Failures are ignored, because folders of other users may be unreadable.
    package static func syncFolders(above path: String) {
        guard parent(of: path) != path else { return }
        try? syncFolder(holding: path)
        syncFolders(above: parent(of: path))
    }

    package static func syncFolder(holding path: String) throws(SystemError) {
        try Descriptor(path: parent(of: path), flags: O_RDONLY | O_DIRECTORY).sync()
    }
}
