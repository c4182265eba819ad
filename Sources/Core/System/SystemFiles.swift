/// The part of `Files` that the built-in factors use. They have no package access, so they reach it as an SPI.
@_spi(System) public enum SystemFiles {
    /// The names in a folder. Empty if it cannot be listed.
    public static func names(in folder: String) -> [String] { (try? Files.names(in: folder)) ?? [] }

    /// The first page of a file, which is all that a sysfs file has. Empty if it cannot be read.
    public static func contents(of path: String) -> [UInt8] {
        (try? Files.read(path, upTo: 4096))?.withExposedBytes { Array($0) } ?? []
    }

    /// A value that differs after the file is changed or created anew. Nil if there is no such file.
    public static func changeStamp(of path: String) -> [Int]? {
        guard let file = try? Files.status(of: path) else { return nil }
        return [Int(truncatingIfNeeded: file.st_ino), file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec]
    }
}
