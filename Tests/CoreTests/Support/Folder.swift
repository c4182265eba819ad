import Foundation

/// A folder of plain files, read and replaced as a whole.
struct Folder: Sendable {
    typealias Contents = [String: [UInt8]]

    let path: String

    static func temporary() -> Folder { Folder(path: "\(NSTemporaryDirectory())/mortise-\(UUID().uuidString)") }

    subscript(name: String) -> Folder { Folder(path: "\(path)/\(name)") }

    var names: [String] { ((try? FileManager.default.contentsOfDirectory(atPath: path)) ?? []).sorted() }

    /// Taken while a vault is open, this is what a crash at that moment would leave. Documents are left out.
    func contents() throws -> Contents {
        try names.filter { $0 != "documents" }.reduce(into: [:]) { $0[$1] = try read($1) }
    }

    func read(_ name: String) throws -> [UInt8] { Array(try Data(contentsOf: URL(filePath: "\(path)/\(name)"))) }

    func replace(with contents: Contents) throws {
        try FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: true)
        for name in names { try remove(name) }
        for (name, bytes) in contents { try write(bytes, to: name) }
    }

    func write(_ bytes: [UInt8], to name: String) throws { try Data(bytes).write(to: URL(filePath: "\(path)/\(name)")) }

    func remove(_ name: String) throws { try FileManager.default.removeItem(atPath: "\(path)/\(name)") }

    func discard() { try? FileManager.default.removeItem(atPath: path) }

    func holds(_ bytes: [UInt8]) throws -> Bool { try contents().values.contains { $0.holds(bytes) } }
}

extension [UInt8] {
    func holds(_ part: [UInt8]) -> Bool { Data(self).range(of: Data(part)) != nil }
}
