import MortiseBus
import MortiseSystem

// Sessions, and reading secrets through them.
extension Call {
    /// Each costs a request to the agent.
    private static let aliasesPerCall = 16

    func openSession() throws -> [BusValue] {
        guard app.sessions.count < Limits.sessionsPerClient,
            service.sessionCount < Limits.sessions || app.sessions.isEmpty
        else { throw BusError.standard("LimitsExceeded", "Too many sessions are open. Close some first.") }
        var cipher = TransferCipher.plain
        var output = BusValue.text("")
        switch self[0].asText {
        case "plain": break
        case TransferCipher.algorithm:
            let exchange = try KeyExchange()
            cipher = try exchange.cipher(with: self[1][0].asBytes ?? Secret(copying: []))
            output = .bytes(try exchange.publicKey())
        default: throw BusError.standard("NotSupported", "The algorithms are plain and \(TransferCipher.algorithm).")
        }
        let number = service.newNumber()
        app.sessions[number] = cipher
        service.sessionCount += 1
        return [.variant(output), .path(SecretObject.session(number).path)]
    }

    func closeSession() throws -> [BusValue] {
        guard case .session(let number) = object, app.sessions.removeValue(forKey: number) != nil else {
            throw BusError.noSession
        }
        service.sessionCount -= 1
        return []
    }

    func getSecret() throws -> [BusValue] {
        let cipher = try cipher(of: self[0])
        return [try cipher.encode(store.item(at: object, withSecret: true), for: self[0].asText ?? "")]
    }

    /// An item that is gone is left out. A locked one fails the call, since an app would take its absence for "no secret".
    func getSecrets() throws -> [BusValue] {
        let cipher = try cipher(of: self[1])
        guard self[0].members.count <= Limits.secretsPerCall else { throw MortiseError.tooManySecrets }
        var aliases: [String: Int64?] = [:]
        var paths: [AppItemPlace: String] = [:]
        for path in self[0].asPaths {
            let object = try SecretObject(path: path) { alias in
                if aliases[alias] == nil, aliases.count < Self.aliasesPerCall {
                    aliases[alias] = .some(try service.collection(withAlias: alias))
                }
                return aliases[alias] ?? nil
            }
            if case .item(let place)? = object { paths[place] = path }
        }
        let temporary = paths.keys.filter { $0.collection == AppItem.sessionCollection }
        let stored = paths.keys.filter { $0.collection != AppItem.sessionCollection }
        let items =
            try VaultItems(process: app.process).items(stored.map(\.id), withSecrets: true)
            + temporary.compactMap { try? service.sessionItems.item($0.id, withSecret: true) }
        guard items.reduce(4, { $0 + $1.encoded.count }) <= Limits.busBytes else { throw MortiseError.tooManySecrets }
        let secrets = try items.compactMap { item in
            try paths[AppItemPlace(id: item.id, collection: item.collection)].map {
                BusValue.entry(.path($0), try cipher.encode(item, for: self[1].asText ?? ""))
            }
        }
        return [.array("{o(oayays)}", secrets)]
    }

    /// Gives `item` the secret that the app has sent.
    func decode(_ secret: BusValue, into item: inout AppItem) throws {
        try cipher(of: secret[0]).decode(secret, into: &item)
    }

    private func cipher(of session: BusValue) throws -> TransferCipher {
        guard case .session(let number)? = SecretObject(path: session.asText ?? "", resolve: { _ in nil }),
            let cipher = app.sessions[number]
        else { throw BusError.noSession }
        return cipher
    }
}
