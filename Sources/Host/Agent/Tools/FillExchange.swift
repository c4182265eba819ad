import MortiseCore
import MortiseWire

/// One request at the fill socket, from which no code leads to any other operation.
struct FillExchange {
    private let connection: Connection
    private let request: Request
    private let userState: UserState

    init(agent: Agent, connection: Connection, request: Request) throws {
        guard request.operation == .fill else {
            throw MortiseError(
                .refused, "This socket serves only a fill.", remedy: .advice("Use the `mortise` command for the rest."))
        }
        self.connection = connection
        self.request = request
        userState = agent.userState(of: try agent.settings.authorize(request, from: connection.uid))
    }

    func perform() throws -> Secret {
        try userState.serving(connection, for: .fill) { try fill(from: Provider(of: userState.vault().unlocked())) }
        return Secret(copying: [])
    }

    private func fill(from provider: Provider) throws {
        let logins = try page().map { page in
            let matches = try provider.logins(for: page, at: request.bytes(.url))
            for text in matches.notices { try connection.send(.notice(text)) }
            return matches.logins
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

extension Matches {
    private static let namedRecords = 5

    /// Why a login that the person may expect is not among them.
    var notices: [String] {
        let damage =
            "Autofill's copy of a login for this site is damaged, and was left out. "
            + "Run `mortise rotate`, which makes it anew from its record."
        return (hasDamage ? [damage] : [])
            + takenForHTTPS.prefix(Self.namedRecords).map {
                "\($0.quoted) was not offered: its url has no scheme, which means HTTPS, and this address is HTTP. "
                    + "If the site has no HTTPS, start the url with http://."
            }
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
