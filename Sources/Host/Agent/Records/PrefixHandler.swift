import MortiseCore
import MortiseWire

/// Serves `rm -r` and `mv -r`, each of which changes all the records whose names start with a prefix, or none.
struct PrefixHandler: Handler {
    let context: RequestContext
    let unlocked: UnlockedVault

    func remove() throws -> Count {
        let prefix = try request.required(.name)
        let names = try names(startingWith: prefix)
        try unlocked.removeRecords(names)
        // The prefix `work` also matches `workshop`, which the person must be told.
        let others = prefix.hasSuffix("/") ? [] : names.filter { $0 != prefix && !$0.hasPrefix(prefix + "/") }
        if !others.isEmpty, others.count < names.count {
            let shown = others.prefix(5).map(\.quoted) + (others.count > 5 ? ["…"] : [])
            try connection.send(
                .notice(
                    "The prefix also matched \(shown.joined(separator: ", ")). `mortise undo NAME` brings one back."))
        }
        changes.add("removed \(plain: names.count.counting("record")) under \(name: prefix)")
        return Count(names.count)
    }

    func rename() throws -> Count {
        let old = try request.required(.name)
        let new = try request.required(.newName)
        let names = try names(startingWith: old)
        let length = try Name(old, as: "prefix").bytes.count
        let pairs = names.map { name in
            (old: name, new: new + String(decoding: name.utf8.dropFirst(length), as: UTF8.self))
        }
        for pair in pairs { try request.checkMayChange(pair.new) }
        try unlocked.renameRecords(pairs)
        changes.add("renamed \(plain: pairs.count.counting("record")) under \(name: old) to \(name: new)")
        return Count(pairs.count)
    }

    /// Mortise's own records are skipped, so that `rm -r m` neither removes them nor asks for --force.
    private func names(startingWith prefix: String) throws -> [String] {
        guard !prefix.isEmpty else {
            throw MortiseError(
                .badInput, "The prefix is empty, and so would match every record. Nothing was changed.",
                advice: "Give the start of the names, such as work/.")
        }
        let found = try unlocked.names(startingWith: prefix)
        guard let first = found.first else {
            throw MortiseError(.notFound, "No record's name starts with \(prefix.quoted).", remedy: .listRecords)
        }
        let allowed = found.filter(request.mayChange)
        if allowed.isEmpty { try request.checkMayChange(first) }
        if allowed.count < found.count {
            try connection.send(.notice("Mortise's own records, under \(ownRecordPrefix), are left as they are."))
        }
        return allowed
    }
}
