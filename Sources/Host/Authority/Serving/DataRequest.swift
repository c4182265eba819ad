import MortiseCore

/// A sync, an upload or a write. The account is always the device's own: no request names one.
struct DataRequest {
    private static let formerPassword = MortiseError(
        .reconnect, "The account's password was changed.", advice: "Run `mortise sign-in` with the new one.")

    private let handler: RequestHandler
    private let signedRequest: SignedRequest
    private let peer: Peer
    private let device: Device
    private let dataKey: SharedKey
    private let body: Secret

    init(_ signedRequest: SignedRequest, of device: Device, from peer: Peer, at handler: RequestHandler) throws {
        self.handler = handler
        self.signedRequest = signedRequest
        self.device = device
        self.peer = peer
        if let seconds = try handler.policy(of: device).policy.managed?.signInEverySeconds,
            Machine.wallTime - device.signedInAt >= .seconds(seconds)
        {
            throw MortiseError(.reconnect, "It is time to sign in again.", advice: "Run `mortise sign-in`.")
        }
        guard !device.hasFormerPassword(atLevel: signedRequest.level) else { throw Self.formerPassword }
        dataKey = try handler.keys.dataKey(of: device)
        guard let body = dataKey.open(signedRequest.body, for: .dataRequest, at: signedRequest.place) else {
            throw ByteReader.malformed
        }
        self.body = body
    }

    func sync() throws -> RequestHandler.Answer {
        let (position, report) = try ByteReader.decode(body) {
            (try SyncPosition(from: &$0), try DeviceReport.trailing(in: &$0))
        }
        if report != nil { try handler.record(signedRequest, of: device, report: report) }
        let (page, head) = try handler.withStore { store in
            let isBehind =
                try device.isBehindGroups && changing(in: store) { try SharedItems(accountData: $0).catchUp() }
            var (page, count, head) = try store.sql.reading {
                let accountData = try accountData(in: store, store.account(device.account))
                let (page, count) = try accountData.page(at: position, level: signedRequest.level)
                return (page, count, accountData.account.head)
            }
            if isBehind { page = SyncPage(changes: page.changes, next: page.next, isLast: false) }
            if count > 0 {
                try store.sql.writing { try audit(.sync, count: count, bytes: page.changes.count, in: store) }
            }
            return (page, head)
        }
        return try answer(ByteWriter.secret(page.write), head: head)
    }

    func upload() throws -> RequestHandler.Answer {
        let part = try ByteReader.decode(body, UploadPart.init(from:))
        if part.bytes.count > 0 {
            try handler.withStore { try changing(in: $0) { try $0.add(part, from: device.number) } }
        }
        return (.granted(try handler.grant(to: device, answering: signedRequest)), [])
    }

    func write() throws -> RequestHandler.Answer {
        let request = try ByteReader.decode(body, WriteRequest.init(from:))
        let policy = try handler.policy(of: device).policy
        let receipt = try handler.withStore { store in
            var changes = ChangeSet(for: try accountData(in: store, store.account(device.account)), by: device.number)
            try Change.forEach(in: request.changes) { try changes.add($0) }
            return try changing(in: store) { accountData in
                let receipt = try changes.apply(to: accountData, seen: request.seen, under: policy)
                if receipt.after != receipt.before {
                    try audit(.write, count: changes.count, bytes: request.changes.count, in: store)
                }
                return receipt
            }
        }
        return try answer(ByteWriter.secret(receipt.write), head: receipt.after)
    }

    private func changing<Result>(in store: Store, _ work: (AccountData) throws -> Result) throws -> Result {
        try store.sql.writing { try work(accountData(in: store, store.account(device.account, locking: true))) }
    }

    /// Reads the device again, since it may have been revoked, or the password changed, while this request waited.
    private func accountData(in store: Store, _ account: Account?) throws -> AccountData {
        guard let current = try store.device(unlessRevoked: signedRequest.device), let account else {
            throw RequestHandler.unknownDevice
        }
        guard current.password?.current == device.password?.current else { throw Self.formerPassword }
        return AccountData(store: store, account: account)
    }

    private func audit(_ event: AuditEntry.Event, count: Int, bytes: Int, in store: Store) throws {
        let detail = "\(count.counting("change")), \(bytes.counting("byte"))"
        try store.audit(event, account: device.account, device: device.id, from: peer.text, detail)
    }

    private func answer(_ body: Secret, head: Int64) throws -> RequestHandler.Answer {
        (
            .granted(try handler.grant(to: device, answering: signedRequest, head: head)),
            dataKey.seal(body, for: .dataAnswer, at: signedRequest.place)
        )
    }
}
