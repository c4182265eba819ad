import MortiseCore
import MortiseWire

/// Serves one request at the fill socket. No code path leads from here to any other operation.
struct FillHandler: Handler {
    let context: RequestContext

    init(agent: Agent, connection: Connection, request: Request) throws {
        guard request.operation == .fill else {
            throw MortiseError(
                .refused, "This socket serves only a fill.", advice: "Use the `mortise` command for the rest.")
        }
        context = try RequestContext(agent: agent, connection: connection, request: request)
    }

    func perform() throws -> Secret {
        try userState.serving(connection, for: .fill) {
            userState.unattended.attempt(for: self)
            try fill(from: vault.unlocked().autofill)
        }
        return Secret(copying: [])
    }

    private func fill(from provider: Autofill) throws {
        var logins: [SavedLogin] = []
        if let page = try Origin(requestedPage: request.bytes(.url) ?? Secret(copying: [])) {
            let matches = try provider.logins(for: page, at: request.bytes(.url))
            for text in matches.notices { try connection.send(.notice(text)) }
            logins = matches.logins
        } else {
            try connection.send(.notice("That is not plainly an address of HTTP or HTTPS, so no login suits it."))
        }
        if request.has(.summary) {
            for login in logins { try output.write(login.summary) }
        } else {
            try output.write(JSON(["matches": .array(logins.map(\.json))]).line)
        }
        try output.flush()
    }
}

extension Autofill.Matches {
    private static let namedRecords = 5

    /// Explanations of why a login that the person may expect is not among the matches.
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

extension SavedLogin {
    fileprivate var json: JSON {
        func value(_ field: Secret?) -> JSON { field.map(JSON.init(field:)) ?? .null }
        return JSON([
            "name": .string(name), "username": value(username), "password": value(password), "url": value(url),
        ])
    }

    /// The name, the username and the URL on one line, separated by tabs.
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
