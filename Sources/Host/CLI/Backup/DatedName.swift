import MortiseSystem

/// The name of a backup in a folder: mortise-2031-05-17T093000Z.backup, and then …Z_2.backup within the same second.
struct DatedName: Comparable {
    static let partialEnding = ".partial"

    private static let prefix = "mortise-"
    private static let ending = ".backup"

    /// Without colons, which a USB stick's file system may not allow.
    private let time: String
    private let number: Int

    var text: String { Self.prefix + time + (number > 1 ? "_\(number)" : "") + Self.ending }

    /// A name that is not in `fileNames`, and that sorts after the others of the same second.
    init(at now: Duration, among fileNames: [String]) {
        let time = now.timestamp.filter { $0 != ":" }
        let taken = fileNames.compactMap {
            DatedName(fileName: $0.hasSuffix(Self.partialEnding) ? String($0.dropLast(Self.partialEnding.count)) : $0)
        }
        self.time = time
        number = (taken.filter { $0.time == time }.map(\.number).max() ?? 0) + 1
    }

    /// Nil for any other name.
    init?(fileName: String) {
        let parts = fileName.dropFirst(Self.prefix.count).dropLast(Self.ending.count).split(separator: "_")
        time = String(parts.first ?? "")
        number = parts.dropFirst().first.flatMap { UInt32($0) }.map(Int.init) ?? 1
        let shape = String(time.map { "0"..."9" ~= $0 ? "0" : $0 })
        guard shape == "0000-00-00T000000Z", text == fileName else { return nil }
    }

    static func < (first: Self, second: Self) -> Bool { (first.time, first.number) < (second.time, second.number) }
}
