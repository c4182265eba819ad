import Glibc
import MortiseCore
import MortiseWire

/// Serves one request about documents. It uses the database only to look a name up and to commit.
struct DocumentHandler: Handler {
    let context: RequestContext

    func put() throws -> StoredDocument {
        try untilLocked { document in
            let hasReplaced = try document.replace { writer in
                var isEmpty = true
                try transfer(.toAgent) { sharedMemory in
                    try sharedMemory.consume { bytes in
                        isEmpty = isEmpty && bytes.isEmpty
                        try writer.append(bytes)
                    }
                }
                try request.checkInput(isEmpty: isEmpty)
            }
            changes.add("wrote the document \(name: try request.required(.name))")
            return StoredDocument(hasReplaced: hasReplaced)
        }
    }

    func get() throws {
        try untilLocked { document in
            let reader = try request.number(.previous).map(document.open(previous:)) ?? document.open()
            let start = min(try request.number(.offset) ?? 0, reader.size)
            let range = start..<start + min(try request.number(.length) ?? .max, reader.size - start)
            try transfer(.toClient, of: range.count) { try DocumentFeed.send(range, from: reader, to: $0) }
        }
    }

    /// Lends the client a file that holds the document, until the client is done or disconnects, or the vault locks.
    func view() throws {
        try untilLocked { document in
            let name = request.has(.named) ? try request.required(.name) : nil
            // The reader, with its key, is released before the wait begins.
            let view = try fill(from: document.open(), namedLike: name)
            defer { extendLifetime(view) }
            try connection.send(.filled(0))
            _ = try connection.receive()
        }
    }

    func list() throws {
        let vault = try vault.unlocked()
        let prefix = try request.text(.name) ?? ""
        let (entries, damage) =
            try request.has(.deleted)
            ? (vault.deletedDocuments(startingWith: prefix), nil) : vault.documentListing(startingWith: prefix)
        for entry in entries { try output.write("\(entry.name)\t\(entry.size)\n") }
        if let damage { throw damage }
    }

    func remove() throws {
        let name = try request.required(.name)
        try vault.unlocked().document(name).remove()
        changes.add("removed the document \(name: name)")
    }

    /// For `doctor`. Empty if the vault is locked or unavailable, which other findings report.
    func findings() -> [Finding] {
        guard let vault = try? vault, let open = try? vault.unlocked() else { return [] }
        do {
            var findings: [Finding] = []
            if let damage = try open.documentDamage(check: connection.checkWanted) {
                findings.append(Finding(.problem, damage))
            } else if try vault.contents.documentCount() > 0 {
                findings.append(Finding(.ok, "Every document decrypts."))
            }
            guard case let strays = try open.strayFiles(), !strays.isEmpty else { return findings }
            let shown = strays.prefix(10).joined(separator: ", ") + (strays.count > 10 ? ", …" : "")
            return findings + [
                Finding(
                    .note, "\(strays.count.counting("file belongs", plural: "files belong")) to no document: \(shown).",
                    hint: "A newer copy of the database may need them. If there is none, delete them to free the space."
                )
            ]
        } catch {
            return [Finding(.problem, error)]
        }
    }

    /// The vault can also lock by itself, so its own lock callback is what interrupts the wait for the client.
    private func untilLocked<Result>(_ body: (Document) throws -> Result) throws -> Result {
        let vault = try vault.unlocked()
        let watch = vault.onLock { [connection] in connection.interrupt(with: .locked) }
        defer { extendLifetime(watch) }
        return try body(vault.document(request.required(.name)))
    }

    private func transfer(
        _ direction: Window.Direction, of size: Int = 0, _ body: (SharedMemoryTransfer) throws -> Void
    ) throws {
        let window = try Window(direction)
        var isComplete = false
        defer {
            // In any other case the client may still be copying from the window, and would output zeros.
            if isComplete || direction == .toAgent || connection.isHungUp { window.wipe() }
            window.reclaim()
        }
        try connection.share(window.descriptorForClient(), as: Shared(size: size))
        try body(SharedMemoryTransfer(window, send: connection.send, receive: connection.receive))
        isComplete = true
    }

    private func fill(from reader: DocumentReader, namedLike name: String?) throws -> View {
        let view = try View(size: reader.size, namedLike: name, among: userState.views)
        if view.isOnDisk {
            try connection.send(.notice("There is no tmpfs here, so the temporary file is on a disk."))
        }
        // Shared while it is still empty, so that the client can empty it again if this process is killed.
        try connection.share(view.file, as: Shared(size: reader.size, path: view.path))
        try reader.forEachPart { part in
            try view.append(part)
            if part.count > 0 { try connection.send(.filled(part.count)) }
        }
        return view
    }
}
