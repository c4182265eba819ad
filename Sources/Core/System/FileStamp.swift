import Glibc

/// A file's size, inode and modification time, which show whether it was replaced or written to.
package struct FileStamp: Equatable {
    package let size: Int
    private let inode: ino_t
    private let modified: Duration

    fileprivate init(_ status: stat) {
        size = status.st_size
        inode = status.st_ino
        modified = .seconds(status.st_mtim.tv_sec) + .nanoseconds(status.st_mtim.tv_nsec)
    }
}

extension Descriptor {
    package func stamp() throws(SystemError) -> FileStamp { FileStamp(try status()) }

    package func hasOtherNames() throws(SystemError) -> Bool { try status().st_nlink > 1 }
}

extension Files {
    /// Nil if there is no such file.
    package static func stamp(of path: String) throws(SystemError) -> FileStamp? {
        try status(of: path).map(FileStamp.init)
    }
}
