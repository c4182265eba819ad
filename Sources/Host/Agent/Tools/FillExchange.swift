import MortiseCore
import MortiseWire

/// One request at the fill socket, from which no code leads to any other operation.
struct FillExchange {
    private let connection: Connection
    private let request: Request
    private let tenant: Tenant

    init(agent: Agent, connection: Connection, request: Request) throws {
        guard request.operation == .fill else {
            throw MortiseError(
                .refused, "This socket serves only a fill.", remedy: .advice("Use the `mortise` command for the rest."))
        }
        (self.connection, self.request) = (connection, request)
        tenant = agent.tenant(of: try agent.settings.authorize(request, from: connection.uid))
    }

    func perform() throws -> Secret {
        try tenant.serving(connection, for: .fill) { try fill(from: Provider(of: tenant.vault().unlocked())) }
        return Secret(copying: [])
    }

    private func fill(from provider: Provider) throws {
        let logins = try page().map { page in
            let (logins, damage) = try provider.logins(for: page)
            if let damage { try connection.send(.notice("\(damage.message) \(damage.hint)")) }
            return logins
        }
        let output = Download(to: connection)
        if request.has(.summary) {
            for login in logins ?? [] { try output.write(login.summary) }
        } else {
            try output.write(JSON(["matches": .array((logins ?? []).map(\.json))]).line)
        }
        try output.flush()
    }

    /// Nil for a page that no login can suit.
    private func page() throws -> Origin? {
        let address = request.bytes(.url) ?? Secret(copying: [])
        if let page = Origin(page: address) { return page }
        // Taking it for HTTPS would hand a login to whichever page the caller left the scheme off.
        guard address.withExposedBytes({ $0.contains(UInt8(ascii: ":")) }) else {
            throw MortiseError(
                .badInput, "The page's address does not say whether it is HTTPS.",
                remedy: .advice("Give all of it, like https://example.org/login."))
        }
        try connection.send(.notice("That is not plainly an address of HTTP or HTTPS, so no login suits it."))
        return nil
    }
}

extension Login {
    fileprivate var json: JSON {
        func value(_ field: Secret?) -> JSON { field.map(JSON.init(field:)) ?? .null }
        return JSON([
            "name": .string(name), "username": value(username), "password": value(password), "url": value(url),
        ])
    }

    /// A line with all but the password, parted by tabs.
    fileprivate var summary: Secret {
        ByteWriter.secret { line in
            line.append(name.inert + "\t")
            if let username { line.append(username.inert()) }
            line.append("\t")
            line.append(url.inert())
            line.append("\n")
        }
    }
}
