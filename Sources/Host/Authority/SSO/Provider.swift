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
        let groupsClaim: String?
    }

    /// What the authority must remember of a sign-in that has started.
    struct Flow {
        let deviceCode: Secret
        let verifier: Secret?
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
        let userInfo: WebAddress?
        let expiry: Duration

        /// Google has no PKCE in this flow, and refuses a verifier that it does not expect. Its tokens may name it
        /// without the scheme.
        var isGoogle: Bool { issuer == "https://accounts.google.com" }
    }

    private let settings: Settings
    private let discovered = Guarded<Discovery?>(nil)

    init(_ settings: Settings) { self.settings = settings }

    /// `ticket` seals the flow, given how long that is good for.
    func startFlow(ticket: (Flow, Duration) -> [UInt8]) throws -> Invitation {
        let web = try WebClient()
        let discovery = try discover(with: web)
        let verifier = discovery.isGoogle ? nil : PKCE.newVerifier()
        let challenge = verifier.map {
            [("code_challenge", PKCE.challenge(for: $0)), ("code_challenge_method", Secret(copying: "S256".utf8))]
        }
        func ask(for scope: String) throws -> JSON {
            try post([("scope", Secret(copying: scope.utf8))] + (challenge ?? []), to: discovery.devices, with: web)
        }
        var answer = try ask(for: settings.scope ?? "openid profile email")
        if settings.scope == nil, answer.errorCode?.asText == "invalid_scope" { answer = try ask(for: "openid") }
        if let error = answer.errorCode {
            throw Self.failure("would not start a sign-in: \(Self.word(error))\(Self.description(in: answer))")
        }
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
            ticket: ticket(Flow(deviceCode: deviceCode, verifier: verifier), .seconds(lifeSeconds)))
    }

    /// Asks whether the person has finished. The tokens are wiped as this returns.
    func poll(_ flow: Flow, for account: Name) throws -> Progress {
        let web = try WebClient()
        let discovery = try discover(with: web)
        let grant = Secret(copying: "urn:ietf:params:oauth:grant-type:device_code".utf8)
        let verifier = flow.verifier.map { [("code_verifier", $0)] } ?? []
        let answer = try post(
            [("grant_type", grant), ("device_code", flow.deviceCode)] + verifier, to: discovery.tokens, with: web)
        if let error = answer.errorCode {
            let description = Self.description(in: answer)
            switch error.asText {
            case "authorization_pending": return .pending(slowerBy: 0)
            case "slow_down": return .pending(slowerBy: 5)
            // All but the first of each list are Entra ID's or Google's own.
            case "access_denied", "authorization_declined", "admin_policy_enforced", "org_internal":
                return .rejected("it was denied at the provider" + description)
            case "expired_token", "invalid_grant", "bad_verification_code":
                return .rejected("the invitation has expired, or was used" + description)
            default: throw Self.failure("would not finish a sign-in: \(Self.word(error))\(description)")
            }
        }
        do { return try identify(account, by: answer, at: discovery, with: web) } catch let invalid as IDToken.Invalid {
            return .rejected(invalid.reason)
        }
    }

    private func identify(_ account: Name, by tokens: JSON, at discovery: Discovery, with web: WebClient) throws
        -> Progress
    {
        guard let compact = tokens["id_token"]?.asSecret else { return .rejected("the provider gave no ID token") }
        // Keys are fetched for each token, so that a new or withdrawn key takes effect at once.
        let keySet = try send(nil, to: discovery.keys, with: web)
        let token = try IDToken(compact, keySet: keySet)
        let issuers = [discovery.issuer] + (discovery.isGoogle ? ["accounts.google.com"] : [])
        var identity = Identity(
            issuer: discovery.issuer, subject: try token.subject(from: issuers, for: settings.client),
            settings: settings,
            token: token.claims)
        if identity.needsUserInfo(for: account), let address = discovery.userInfo,
            let bearer = tokens["access_token"]?.asSecret
        {
            let response = try request(nil, to: address, bearer: bearer, with: web)
            // Some providers always refuse a device flow's token there. That is no matter if the ID token is enough.
            let isRefused = [401, 403].contains(response.status)
            if !isRefused || !identity.claims(account) || identity.lacksGroups {
                guard response.status == 200 else { throw Self.unusable(response, from: address) }
                // A provider can be set to sign this answer as it does a token.
                identity.userInfo =
                    try response.body.withExposedBytes(JSON.init(object:))
                    ?? IDToken(response.body, keySet: keySet).claims
                guard identity.userInfo["sub"]?.asText == identity.subject else {
                    return .rejected("the provider's userinfo is of another person than its token")
                }
            }
        }
        guard !identity.hasTooManyGroups else {
            return .rejected("the person has more groups than the provider lists; it should list only this client's")
        }
        return .identified(identity)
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
            keys: try address("jwks_uri"),
            userInfo: try? address("userinfo_endpoint"), expiry: Machine.uptime + .seconds(300))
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
        let response = try request(form, to: address, with: web)
        guard let answer = response.body.withExposedBytes(JSON.init(object:)),
            response.status == 200 || form != nil && answer.errorCode != nil
        else { throw Self.unusable(response, from: address) }
        return answer
    }

    private func request(_ form: Secret?, to address: WebAddress, bearer: Secret? = nil, with web: WebClient) throws
        -> WebClient.Response
    {
        do {
            return try web.send(
                form.map { ("application/x-www-form-urlencoded", $0) }, to: address, bearer: bearer,
                limit: Limits.Server.providerAnswerBytes, timeout: Limits.Server.providerPatience,
                deadline: Limits.Server.providerPatience)
        } catch { throw Self.failure("does not answer: \(error.cause)") }
    }

    private static func unusable(_ response: WebClient.Response, from address: WebAddress) -> MortiseError {
        failure("gave no usable answer at \(address.text) (HTTP \(response.status))")
    }

    /// The provider's own explanation, in brackets after a space. Empty if it gave none.
    private static func description(in answer: JSON) -> String {
        answer["error_description"]?.asText.map {
            " (\(String(String.UnicodeScalarView($0.unicodeScalars.prefix(300))).inert))"
        } ?? ""
    }

    private static func word(_ value: JSON) -> String { (value.asText ?? "").quoted.inert }

    private static func failure(_ what: String) -> MortiseError {
        MortiseError(
            .unavailable, "The identity provider \(what).",
            advice: "Try again later. If it lasts, the administrator should check the authority's --oidc options.")
    }
}

extension JSON {
    /// Google names it `error_code` when a quota is used up.
    fileprivate var errorCode: JSON? { self["error"] ?? self["error_code"] }
}
