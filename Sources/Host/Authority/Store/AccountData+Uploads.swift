import MortiseCore

/// A document is uploaded in parts. Once a write names the upload, those parts are the stored document.
extension AccountData {
    static let uploadIDBytes = 16

    func tag(ofUpload id: [UInt8], by device: Int64) -> [UInt8] {
        store.keys.tag(.uploadTag, account.name.bytes, device.bytes, id)
    }

    /// Stores a part. The account must be locked. A resent part replaces the stored one and all that follow it.
    func add(_ part: UploadPart, from device: Int64) throws {
        guard part.upload.count == Self.uploadIDBytes, part.bytes.count <= Limits.syncPageBytes,
            part.offset.isMultiple(of: Limits.syncPageBytes)
        else { throw ByteReader.malformed }
        let tag = tag(ofUpload: part.upload, by: device)
        let start = Int64(part.offset)
        let known = try sql.one("SELECT size, is_finished FROM uploads WHERE tag = $1", tag) {
            (size: $0.integer(0), isFinished: $0.flag(1))
        }
        guard known?.isFinished != true, start <= known?.size ?? 0 else { throw Self.brokenUpload }
        if known == nil { try makeRoomForUpload(by: device) }
        let size = start + Int64(part.bytes.count)
        try store.quota.check(
            growthTo: account.bytes + unfinishedBytes(except: tag) + size, overhead: account.overhead, in: sql)

        let sealed = store.keys.seal(part.bytes, as: .storedPart, of: account.name, at: tag, start.bytes)
        try sql.run("DELETE FROM parts WHERE upload = $1 AND start >= $2", tag, start)
        try sql.run("INSERT INTO parts VALUES ($1, $2, $3)", tag, start, sealed)
        try sql.run(
            """
            INSERT INTO uploads (tag, account, device, size, touched) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (tag) DO UPDATE SET size = $4, touched = $5
            """, tag, account.number, device, size, Machine.wallTime)
    }

    func unfinishedBytes(except tag: [UInt8] = []) throws -> Int64 {
        let query = "SELECT CAST(sum(size) AS BIGINT) FROM uploads WHERE account = $1 AND is_finished = 0 AND tag != $2"
        return try sql.one(query, account.number, tag) { $0.integer(0) } ?? 0
    }

    func finishUpload(_ tag: [UInt8], size: Int64) throws {
        let statement = "UPDATE uploads SET is_finished = 1 WHERE tag = $1 AND size = $2 AND is_finished = 0"
        guard try sql.run(statement, tag, size) == 1 else { throw Self.brokenUpload }
    }

    /// Discards an upload, unless a write has named it. A write whose commit only seemed to fail may have done so.
    func abandonUpload(_ id: [UInt8], by device: Int64) throws {
        let query = "SELECT tag FROM uploads WHERE tag = $1 AND is_finished = 0"
        if let tag = try sql.one(query, tag(ofUpload: id, by: device), read: { $0.blob(0) }) { try discardUpload(tag) }
    }

    func discardUpload(_ tag: [UInt8]) throws {
        guard !tag.isEmpty else { return }
        try sql.run("DELETE FROM parts WHERE upload = $1", tag)
        try sql.run("DELETE FROM uploads WHERE tag = $1", tag)
    }

    /// The part at `offset` of a document that has `size` bytes.
    func part(of upload: [UInt8], at offset: Int, size: Int) throws -> Secret {
        guard size > 0 else { return Secret(copying: []) }
        let sealed = try sql.one("SELECT sealed FROM parts WHERE upload = $1 AND start = $2", upload, offset) {
            $0.blob(0)
        }
        let part = try store.keys.open(sealed ?? [], as: .storedPart, of: account.name, at: upload, Int64(offset).bytes)
        guard part.count == min(Limits.syncPageBytes, size - offset) else { throw ByteReader.malformed }
        return part
    }

    /// Drops the device's oldest unfinished uploads, so that repeated failures do not block it until the next sweep.
    private func makeRoomForUpload(by device: Int64) throws {
        let query = "SELECT tag FROM uploads WHERE account = $1 AND device = $2 AND is_finished = 0 ORDER BY touched"
        let unfinished = try sql.all(query, account.number, device) { $0.blob(0) }
        try unfinished.dropLast(Limits.Server.uploadsPerDevice - 1).forEach(discardUpload)
    }

    private static let brokenUpload = MortiseError(
        .badInput, "The authority does not have the document as it was sent.", advice: "Store it again.")
}

extension Store {
    /// Removes abandoned uploads.
    func sweepUploads() throws {
        let cutoff = Machine.wallTime - Limits.Server.uploadLife
        let owners = """
            SELECT DISTINCT a.name FROM uploads u JOIN accounts a ON a.number = u.account
            WHERE is_finished = 0 AND touched < $1
            """
        for name in try sql.all(owners, cutoff, read: { Name(stored: $0.blob(0)) }) {
            try sql.writing {
                let accountData = AccountData(store: self, account: try lockAccount(name))
                let query = "SELECT tag FROM uploads WHERE account = $1 AND is_finished = 0 AND touched < $2"
                for tag in try sql.all(query, accountData.account.number, cutoff, read: { $0.blob(0) }) {
                    try accountData.discardUpload(tag)
                }
            }
        }
    }
}
