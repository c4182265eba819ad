import Glibc

/// The first component of `path` that someone other than root could change. Symbolic links are followed.
func partOthersCanChange(in path: String) -> String? {
    var reached: [Substring] = []
    var rest: [Substring] = path.split(separator: "/").reversed()
    var links = 0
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
