import Glibc
import MortiseSystem

extension Descriptor {
    /// An inotify instance that watches `paths`. Nil if one of them is missing, or the user has no instance left.
    package static func watching(_ paths: [String], for events: Int32) -> Descriptor? {
        guard let number = try? systemCall("watch", { inotify_init1(Int32(IN_CLOEXEC)) }) else { return nil }
        let watcher = Descriptor(number, name: "file events")
        return paths.allSatisfy { inotify_add_watch(number, $0, UInt32(events)) >= 0 } ? watcher : nil
    }
}
