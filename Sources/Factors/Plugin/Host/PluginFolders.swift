import Glibc
import MortiseEngine

/// Where plugins are sought. It looks anew each time, so that one is found as soon as it is installed.
struct PluginFolders: Sendable {
    static let prefix = "mortise-factor-"

    /// The first that has a kind's file supplies it.
    let paths: [String]

    /// What follows the prefix in each file's name, be it a valid kind or not.
    func names() -> [String] {
        let files = paths.flatMap(entries).filter { $0.hasPrefix(Self.prefix) }
        return Set(files.map { String($0.dropFirst(Self.prefix.count)) }).sorted()
    }

    func path(of kind: Kind) -> String? {
        var status = stat()
        return paths.map { "\($0)/\(Self.prefix)\(kind)" }.first { lstat($0, &status) == 0 }
    }

    /// The first thing on the way to `path`, links followed, that someone other than root could change.
    static func partOthersCanChange(in path: String) -> String? {
        var (reached, rest, links): ([Substring], [Substring], Int) = ([], path.split(separator: "/").reversed(), 0)
        while true {
            let current = "/" + reached.joined(separator: "/")
            var status = stat()
            guard lstat(current, &status) == 0, status.st_uid == 0 else { return current }
            if status.st_mode & S_IFMT == S_IFLNK {
                var target = [CChar](repeating: 0, count: Int(PATH_MAX))
                let length = readlink(current, &target, target.count)
                links += 1
                guard length > 0, links <= 40 else { return current }
                let text = String(decoding: target[..<length].map(UInt8.init(bitPattern:)), as: UTF8.self)
                reached = text.hasPrefix("/") ? [] : reached.dropLast()
                rest += text.split(separator: "/").reversed()
                continue
            }
            // Others may add to a sticky folder such as /tmp, but not replace what is root's. The last folder must be
            // closed to them altogether, or they could give one of root's programs a plugin's name.
            let isSticky = status.st_mode & S_IFMT == S_IFDIR && status.st_mode & S_ISVTX != 0 && rest.count > 1
            guard status.st_mode & (S_IWGRP | S_IWOTH) == 0 || isSticky else { return current }
            guard let next = rest.popLast() else { return nil }
            if next == ".." { _ = reached.popLast() } else if next != "." { reached.append(next) }
        }
    }
}
