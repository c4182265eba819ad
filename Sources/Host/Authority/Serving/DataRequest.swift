import MortiseCore

/// A sync, an upload or a write. The account is always the device's own: no request names one.
struct DataRequest {
    private static let formerPassword = MortiseError(
        .reconnect, "The account's password was changed.", advice: "Run `mortise sign-in` with the new one.")

    private let desk: Desk
    private let petition: Petition
    private let peer: Peer
    private let device: Device
    private let dataKey: SharedKey
    private let body: Secret

    init(_ petition: Petition, of device: Device, from peer: Peer, at desk: Desk) throws {
        (self.desk, self.petition, self.device, self.peer) = (desk, petition, device, peer)
        if let seconds = try desk.policy(version: device.policyVersion).limits?.signInEverySeconds,
            Machine.wallTime - device.signedInAt >= .seconds(seconds)
        {
            throw MortiseError(.reconnect, "It is time to sign in again.", advice: "Run `mortise sign-in`.")
        }
        guard !device.hasFormerPassword(atLevel: petition.level) else { throw Self.formerPassword }
        dataKey = try desk.keys.dataKey(of: device)
        guard let body = dataKey.open(petition.body, for: .dataRequest, at: petition.place) else {
            throw ByteReader.malformed
        }
        self.body = body
    }

    func sync() throws -> Desk.Answer {
        let position = try ByteReader.decode(body, SyncPosition.init(from:))
        let (page, head) = try desk.withStore { store in
            let (page, count, head) = try store.sql.reading {
                let shelf = try shelf(in: store, store.account(device.account))
                let (page, count) = try shelf.page(at: position)
                return (page, count, shelf.account.head)
            }
            if count > 0 {
                try store.sql.writing { try audit(.sync, count: count, bytes: page.changes.count, in: store) }
            }
            return (page, head)
        }
        return try answer(ByteWriter.secret(page.write), head: head)
    }

    func upload() throws -> Desk.Answer {
        let part = try ByteReader.decode(body, UploadPart.init(from:))
        if part.bytes.count > 0 {
            try desk.withStore { try changing(in: $0) { try $0.add(part, from: device.number) } }
        }
        return (.granted(try desk.grant(to: device, answering: petition)), [])
    }

    func write() throws -> Desk.Answer {
        let request = try ByteReader.decode(body, WriteRequest.init(from:))
        let policy = try desk.policy(version: device.policyVersion).policy
        let receipt = try desk.withStore { store in
            var changes = ChangeSet(for: try shelf(in: store, store.account(device.account)), by: device.number)
            try Change.forEach(in: request.changes) { try changes.add($0) }
            return try changing(in: store) { shelf in
                let receipt = try changes.apply(to: shelf, seen: request.seen, under: policy)
                if receipt.after != receipt.before {
                    try audit(.write, count: changes.count, bytes: request.changes.count, in: store)
                }
                return receipt
            }
        }
        return try answer(ByteWriter.secret(receipt.write), head: receipt.after)
    }

    private func changing<Result>(in store: Store, _ work: (Shelf) throws -> Result) throws -> Result {
        try store.sql.writing { try work(shelf(in: store, store.lockAccount(device.account))) }
    }

    /// Looks at the device again, since a revocation or a new password may have come while this request waited.
    private func shelf(in store: Store, _ account: Account?) throws -> Shelf {
        guard let account, let current = try store.device(unlessRevoked: petition.device) else {
            throw Desk.unknownDevice
        }
        guard current.password?.current == device.password?.current else { throw Self.formerPassword }
        return Shelf(store: store, account: account)
    }

    private func audit(_ event: AuditEntry.Event, count: Int, bytes: Int, in store: Store) throws {
        let detail = "\(count.counting("change")), \(bytes.counting("byte"))"
        try store.audit(event, account: device.account, device: device.id, from: peer.text, detail)
    }

    private func answer(_ body: Secret, head: Int64) throws -> Desk.Answer {
        (
            .granted(try desk.grant(to: device, answering: petition, head: head)),
            dataKey.seal(body, for: .dataAnswer, at: petition.place)
        )
    }
}
