import MortiseBus
import MortiseSystem

// Sessions, and reading secrets through them.
extension Call {
    func openSession() throws -> [BusValue] {
        guard app.sessions.count < Limits.sessionsPerClient, service.sessionCount < Limits.sessions || app.sessions.isEmpty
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
        var bytes = 0
        var secrets: [BusValue] = []
        for path in self[0].asPaths {
            guard let object = try service.object(at: path), case .item = object else { continue }
            let item: AppItem
            do { item = try service.store(of: object, for: app).item(at: object, withSecret: true) } catch
                where BusError(error).name == BusError.noSuchObject.name
            { continue }
            bytes += item.secret.count
            guard bytes <= Limits.busBytes else {
                throw BusError.standard("LimitsExceeded", "One call gives up to \(Limits.busBytes >> 20) MiB of secrets.")
            }
            secrets.append(.entry(.path(path), try cipher.encode(item, for: self[1].asText ?? "")))
        }
        return [.array("{o(oayays)}", secrets)]
    }

    /// Gives `item` the secret that the app has sent.
    func decode(_ secret: BusValue, into item: inout AppItem) throws { try cipher(of: secret[0]).decode(secret, into: &item) }

    private func cipher(of session: BusValue) throws -> TransferCipher {
        guard case .session(let number)? = SecretObject(path: session.asText ?? "", resolve: { _ in nil }),
            let cipher = app.sessions[number]
        else { throw BusError.noSession }
        return cipher
    }
}
