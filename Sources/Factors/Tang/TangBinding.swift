import MortiseEngine

/// An enrolment's state. The secret is the client's private key times the server's public one, and that private key is
/// thrown away. So only the server's private key can give the secret again.
struct TangBinding: Sendable {
    let url: String
    /// The pinned key, which must have signed any advertisement that replaces the server's keys.
    let signingKey: JOSEValue
    let serverKey: JOSEValue
    private let clientKey: JOSEValue

    /// Makes a new secret, with no request to the server.
    static func make(at url: String, from advertisement: Advertisement, pinning signingKey: JOSEValue)
        throws(FactorError)
        -> (binding: TangBinding, secret: Secret)
    {
        guard let serverKey = advertisement.exchangeKeys.first,
            let privateKey = JOSEValue.newExchangeKey(like: serverKey),
            let clientKey = privateKey.point, let secret = privateKey.exchange(with: serverKey)?["x"]?.decoded
        else { throw FactorError(.broken, "The Tang server at \(url) has a key that cannot be used.") }
        return (TangBinding(url: url, signingKey: signingKey, serverKey: serverKey, clientKey: clientKey), secret)
    }

    var state: [UInt8] {
        JOSEValue([
            "version": JOSEValue(text: "1"), "url": JOSEValue(text: url), "signingKey": signingKey,
            "serverKey": serverKey,
            "clientKey": clientKey,
        ])?.encoded ?? []
    }

    /// Gets the secret again. The request is blinded with a new key, so neither the server nor the network learns it.
    func recover() throws -> Secret {
        guard let blinding = JOSEValue.newExchangeKey(like: serverKey),
            let blinded = clientKey.exchange(with: blinding),
            let keyID = serverKey.thumbprint()
        else { throw Self.damaged }
        let request = try TangRequest(to: url, path: "/rec/\(keyID)", body: blinded.encoded)
        guard let mask = blinding.exchange(with: serverKey) else { throw Self.damaged }
        guard let secret = try JOSEValue(parsing: request.answer())?.point?.exchange(with: mask)?["x"]?.decoded else {
            throw FactorError(.absent, "What answers at \(url) is not a Tang server.", advice: "Check the network.")
        }
        return secret
    }

    private static let damaged = FactorError(
        .broken, "The stored state is damaged, or from a newer plugin.", advice: "Unlock another way.")
}

extension TangBinding {
    init(state: [UInt8]) throws(FactorError) {
        guard let stored = JOSEValue(parsing: Secret(copying: state)), stored["version"]?.text == "1",
            let url = stored["url"]?.text, let signingKey = stored["signingKey"],
            let serverKey = stored["serverKey"]?.point,
            let clientKey = stored["clientKey"]?.point
        else { throw Self.damaged }
        self.init(url: url, signingKey: signingKey, serverKey: serverKey, clientKey: clientKey)
    }
}
