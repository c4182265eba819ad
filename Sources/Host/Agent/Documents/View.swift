import CMortiseLinux
import Glibc
import MortiseCore

/// A decrypted document in a file that a viewer can open. The file is emptied when this object is released.
final class View {
    let file: Descriptor
    /// Nil for a memfd, which has no name.
    let path: String?
    let isOnDisk: Bool
    private let place: Views.Reservation
    private var length = 0

    /// With `name`, the file is a temporary file with the same extension. Otherwise it is a memfd.
    init(size: Int, namedLike name: String?, among views: Views) throws {
        place = try Views.Reservation(among: views, size: size)
        if let name {
            let folder = try place.makeFolder()
            // Only letters and digits reach the path, which may be put into a shell's command line.
            let path = "\(folder.path)/\([UInt8].random(count: 8).hex)\(Self.ending(of: name))"
            file = try Descriptor(creating: path)
            self.path = path
            isOnDisk = folder.isOnDisk
        } else {
            // The memfd allows no seals, so a viewer cannot keep it from being emptied.
            let number = try systemCall("make a file in memory") { mortise_memory_file() }
            file = Descriptor(number, name: "the viewer's file")
            path = nil
            isOnDisk = false
        }
        // Read-only, so that an editor says at once that its changes would go nowhere.
        try systemCall("make \(file.name) private") { fchmod(file.number, 0o400) }
        guard views.owner != geteuid() else { return }
        try systemCall("give \(file.name) to its user") { fchown(file.number, views.owner, .max) }
    }

    deinit { try? file.empty() }

    func append(_ part: Secret) throws {
        // At an explicit offset, since the client shares the descriptor's file position.
        try part.withExposedBytes { try file.write($0, at: length) }
        length += part.count
    }

    /// ".pdf" or ".tar.gz", or nothing.
    private static func ending(of name: String) -> String {
        let last = name.split(separator: "/").last ?? ""
        let parts = last.split(separator: ".", omittingEmptySubsequences: false).dropFirst()
        let kept = parts.suffix(parts.dropLast().last == "tar" ? 2 : 1)
        let isPlain = kept.allSatisfy { part in
            1...16 ~= part.utf8.count && part.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber) }
        }
        return isPlain ? kept.map { ".\($0)" }.joined() : ""
    }
}
