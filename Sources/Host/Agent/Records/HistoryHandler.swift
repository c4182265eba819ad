import MortiseCore
import MortiseWire

/// What records and documents have in common.
private protocol Versioned {
    func history() throws -> [FormerVersion]
    func undo(previous: Int) throws
    func rename(to newName: String) throws
}

extension Record: Versioned {}
extension Document: Versioned {}

/// Serves one request about the former versions, or the name, of a record or a document.
struct HistoryHandler: Handler {
    let context: RequestContext

    /// The versions are sent as data and not as the result, since a long history is larger than a frame.
    func list() throws {
        let versions = try item(named: request.required(.name)).history().map {
            VersionReport(time: .seconds($0.time), change: $0.change.rawValue, fields: $0.fields, size: $0.size)
        }
        try output.write(versions.encoded)
    }

    func undo() throws {
        let name = try request.required(.name)
        let previous = try request.number(.previous) ?? 1
        try itemToChange(named: name).undo(previous: previous)
        changes.add("brought back version \(plain: String(previous)) of the \(plain: noun) \(name: name)")
    }

    func rename() throws {
        let old = try request.required(.name)
        let new = try request.required(.newName)
        let item = try itemToChange(named: old)
        _ = try itemToChange(named: new)
        try item.rename(to: new)
        changes.add("renamed the \(plain: noun) \(name: old) to \(name: new)")
    }

    func purge() throws -> Count {
        let name = request.has(.all) ? nil : try request.required(.name)
        let target: PurgeTarget = name.map { request.has(.document) ? .document($0) : .record($0) } ?? .all
        let count = try vault.purge(target, proof: proof)
        let versions = count.counting("former version")
        if let name {
            changes.add("purged \(plain: versions) of the \(plain: noun) \(name: name)")
        } else {
            changes.add("purged all history: \(plain: versions)")
        }
        return Count(count)
    }

    private var noun: String { request.has(.document) ? "document" : "record" }

    private func item(named name: String) throws -> any Versioned {
        request.has(.document) ? try vault.unlocked().document(name) : try vault.unlocked().record(name)
    }

    private func itemToChange(named name: String) throws -> any Versioned {
        let item = try item(named: name)
        if !request.has(.document) { try request.checkMayChange(name) }
        return item
    }
}
