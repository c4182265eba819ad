import MortiseEngine

/// A Tang server, which gives the secret back for as long as the machine can reach it. docs/plugins/tang.md is its manual.
package struct Tang: StatefulFactor {
    package let kind: Kind = "tang"
    package let strength = Strength.strong
    package let title = "Tang server"
    package let needsPerson = false

    package init() {}

    package func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        try request.refuseOptions(except: ["url", "thp"])
        guard let url = request.options["url"] else {
            throw FactorError(.badInput, "It needs the server's address.", advice: "Add --option url=http://HOST.")
        }
        let advertisement = try TangRequest(to: url, path: "/adv").advertisement()
        let enrolled = request.existingStates.compactMap { try? TangBinding(state: $0) }
        guard
            !enrolled.contains(where: {
                advertisement.lists(exchangeKey: $0.serverKey) || Self.isRotation(of: $0, to: advertisement)
            })
        else { throw FactorError(.unsuitable, "That Tang server is enrolled already.") }
        let signingKey = try trustedKey(among: advertisement.signers, of: url, for: request)
        let (binding, secret) = try TangBinding.make(at: url, from: advertisement, pinning: signingKey)
        return (secret, binding.state)
    }

    /// It asks for the server's present keys at the same time, and moves to them if the enrolled one has been retired.
    package func derive(_ request: DerivationRequest) throws -> Derivation {
        let binding = try TangBinding(state: request.state)
        let news = try TangRequest(to: binding.url, path: "/adv")
        let secret = try binding.recover()
        guard (try? news.advertisement())?.lists(exchangeKey: binding.serverKey) == false,
            let advertisement = try? Self.askForKeys(of: binding).advertisement(),
            advertisement.isSigned(by: binding.signingKey), let signingKey = advertisement.signers.first,
            let renewed = try? TangBinding.make(at: binding.url, from: advertisement, pinning: signingKey)
        else { return Derivation(secret: secret) }
        return Derivation(secret: secret, newState: renewed.binding.state, newSecret: renewed.secret)
    }

    package func probe(state: [UInt8]) throws {
        _ = try TangRequest(to: TangBinding(state: state).url, path: "/adv").advertisement()
    }

    /// Asked by a key's thumbprint, a server signs with that key too, even once it is retired.
    private static func askForKeys(of binding: TangBinding) throws -> TangRequest {
        try TangRequest(to: binding.url, path: "/adv/\(binding.signingKey.thumbprint() ?? "")")
    }

    /// Whether an enrolled server now has these keys, so that it would be enrolled twice.
    private static func isRotation(of binding: TangBinding, to advertisement: Advertisement) -> Bool {
        (try? askForKeys(of: binding).advertisement())?.exchangeKeys.contains(where: advertisement.lists) == true
    }

    private func trustedKey(among signers: [JOSEValue], of url: String, for request: EnrollmentRequest) throws
        -> JOSEValue
    {
        guard let first = signers.first, let thumbprint = first.thumbprint() else {
            throw FactorError(.broken, "The Tang server at \(url) has not signed its keys.")
        }
        if let wanted = request.options["thp"] {
            // Older versions of tang-show-keys print SHA-1 thumbprints.
            guard let key = signers.first(where: { [$0.thumbprint(), $0.thumbprint(by: "S1")].contains(wanted) }) else {
                throw FactorError(
                    .unsuitable,
                    "The Tang server at \(url) has the key \(thumbprint), which is not the one that was given.",
                    advice: "Run `tang-show-keys` on the server, and compare.")
            }
            return key
        }
        request.conversation.say(
            "The server's key has the thumbprint \(thumbprint). Compare it with `tang-show-keys` there.")
        let answer = try request.conversation.ask(Prompt("Type yes to trust it", isSecret: false))
        guard ["y", "yes"].contains(answer.withExposedBytes { String(decoding: $0, as: UTF8.self) }.lowercased()) else {
            throw FactorError(.cancelled, "The server's key was not trusted.")
        }
        return first
    }
}
