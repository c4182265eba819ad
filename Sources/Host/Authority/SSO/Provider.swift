import MortiseCore
import MortiseHTTP

/// An OpenID Connect provider, spoken to by the device flow of RFC 8628.
final class Provider: Sendable {
    struct Settings {
        let issuer: WebAddress
        let client: String
        let secret: Secret?
        /// Nil for the default scopes.
        let scope: String?
        let claim: String?
    }

    enum Progress {
        case pending(slowerBy: Int)
        case rejected(String)
        case identified(Identity)
    }

    private struct Discovery {
        let issuer: String
        let devices: WebAddress
        let tokens: WebAddress
        let keys: WebAddress
        let expiry: Duration
    }

    private let settings: Settings
    private let discovered = Guarded<Discovery?>(nil)

    init(_ settings: Settings) { self.settings = settings }

    /// `ticket` seals the flow's device code, given how long that is good for.
    func startFlow(ticket: (Secret, Duration) -> [UInt8]) throws -> Invitation {
        let web = try WebClient()
        let address = try discover(with: web).devices
        func ask(for scope: String) throws -> JSON {
            try post([("scope", Secret(copying: scope.utf8))], to: address, with: web)
        }
        var answer = try ask(for: settings.scope ?? "openid profile email")
        if settings.scope == nil, answer["error"]?.asText == "invalid_scope" { answer = try ask(for: "openid") }
        if let error = answer["error"] { throw Self.failure("would not start a sign-in: \(Self.word(error))") }
        func shown(_ key: String) -> String? {
            answer[key]?.asText.flatMap { 1...Limits.nameBytes ~= $0.utf8.count ? $0.inert : nil }
        }
        guard let deviceCode = answer["device_code"]?.asSecret, deviceCode.count <= Limits.smallRequestBytes / 2,
            let userCode = shown("user_code"), let page = shown("verification_uri") ?? shown("verification_url")
        else { throw Self.failure("started a sign-in without a code or an address") }
        let lifeSeconds = min(max(answer["expires_in"]?.asNumber ?? 600, 1), Limits.Server.invitationSeconds)
        return Invitation(
            address: page, code: userCode, shortcut: shown("verification_uri_complete"),
            intervalSeconds: min(max(answer["interval"]?.asNumber ?? 5, 1), 60), lifeSeconds: lifeSeconds,
            ticket: ticket(deviceCode, .seconds(lifeSeconds)))
    }

    /// Asks whether the person has finished. The tokens are wiped as this returns.
    func poll(_ deviceCode: Secret) throws -> Progress {
        let web = try WebClient()
        let discovery = try discover(with: web)
        let grant = Secret(copying: "urn:ietf:params:oauth:grant-type:device_code".utf8)
        let answer = try post(
            [("grant_type", grant), ("device_code", deviceCode)], to: discovery.tokens, with: web)
        if let error = answer["error"] {
            switch error.asText {
            case "authorization_pending": return .pending(slowerBy: 0)
            case "slow_down": return .pending(slowerBy: 5)
            case "access_denied": return .rejected("it was denied at the provider")
            case "expired_token", "invalid_grant": return .rejected("the invitation has expired, or was used")
            default: throw Self.failure("would not finish a sign-in: \(Self.word(error))")
            }
        }
        guard let token = answer["id_token"]?.asSecret else { return .rejected("the provider gave no ID token") }
        // Keys are fetched for each token, so that a new or withdrawn key takes effect at once.
        let keySet = try send(nil, to: discovery.keys, with: web)
        do throws(IDToken.Invalid) {
            let token = try IDToken(token, keySet: keySet)
            return .identified(try token.identity(from: discovery.issuer, for: settings.client, claim: settings.claim))
        } catch { return .rejected(error.reason) }
    }

    private func discover(with web: WebClient) throws -> Discovery {
        if let known = discovered.withLock({ $0 }), Machine.uptime < known.expiry { return known }
        let document = try send(nil, to: settings.issuer.appending("/.well-known/openid-configuration"), with: web)
        let expected = settings.issuer.appending("").text
        guard let issuer = document["issuer"]?.asText, [expected, expected + "/"].contains(issuer) else {
            throw Self.failure("calls itself \(document["issuer"].map(Self.word) ?? "nothing"), and not \(expected)")
        }
        func address(_ key: String) throws -> WebAddress {
            // A remote provider must not be able to point the authority at plain HTTP services on this machine.
            guard let text = document[key]?.asText, let address = try? WebAddress(text, as: key),
                !address.isPlain || settings.issuer.isPlain
            else { throw Self.failure("has no usable \(key)") }
            return address
        }
        let discovery = Discovery(
            issuer: issuer, devices: try address("device_authorization_endpoint"),
            tokens: try address("token_endpoint"),
            keys: try address("jwks_uri"), expiry: Machine.uptime + .seconds(300))
        discovered.withLock { $0 = discovery }
        return discovery
    }

    private func post(_ fields: [(String, Secret)], to address: WebAddress, with web: WebClient) throws -> JSON {
        let form = ByteWriter.secret { writer in
            writer.append("client_id=")
            writer.append(Secret(copying: settings.client.utf8).percentEncoded)
            for (name, value) in fields + (settings.secret.map { [("client_secret", $0)] } ?? []) {
                writer.append("&\(name)=")
                writer.append(value.percentEncoded)
            }
        }
        return try send(form, to: address, with: web)
    }

    /// Posts `form`, or sends a GET if it is nil. The answer to a form may be an OAuth error.
    private func send(_ form: Secret?, to address: WebAddress, with web: WebClient) throws -> JSON {
        let response: WebClient.Response
        do {
            response = try web.send(
                form.map { ("application/x-www-form-urlencoded", $0) }, to: address,
                limit: Limits.Server.providerAnswerBytes,
                timeout: Limits.Server.providerPatience, deadline: Limits.Server.providerPatience)
        } catch { throw Self.failure("does not answer: \(error.cause)") }
        guard let answer = response.body.withExposedBytes(JSON.init(object:)),
            response.status == 200 || form != nil && answer["error"] != nil
        else { throw Self.failure("gave no usable answer at \(address.text) (HTTP \(response.status))") }
        return answer
    }

    private static func word(_ value: JSON) -> String { (value.asText ?? "").quoted.inert }

    private static func failure(_ what: String) -> MortiseError {
        MortiseError(
            .unavailable, "The identity provider \(what).",
            advice: "Try again later. If it lasts, the administrator should check the authority's --oidc options.")
    }
}
