import CMortiseJOSE
import MortiseCore

/// Checks an OpenID Connect ID token.
struct IDToken {
    struct Invalid: Error {
        let reason: String

        init(_ fault: String) { reason = "the provider's token \(fault)" }
    }

    /// The accepted algorithms, by key type. With a symmetric algorithm, or `none`, anybody could forge a token.
    private static let algorithms = [
        "RSA": ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"], "EC": ["ES256", "ES384", "ES512"],
    ]
    private static let leastRSABits = 2048
    /// How far the provider's clock may be ahead of this one.
    private static let skewSeconds = 120

    let claims: JSON

    /// Throws unless one of the provider's keys has signed it.
    init(_ compact: Secret, keySet: JSON) throws(Invalid) {
        let imported = compact.withExposedBytes {
            cjose_jws_import(UnsafeRawPointer($0.start).assumingMemoryBound(to: CChar.self), $0.count, nil)
        }
        guard let token = imported else { throw Invalid("is malformed") }
        defer { cjose_jws_release(token) }
        let header = cjose_jws_get_protected(token)
        func text(_ name: String) -> String? { cjose_header_get(header, name, nil).map { String(cString: $0) } }
        guard let algorithm = text("alg"), let type = Self.algorithms.first(where: { $1.contains(algorithm) })?.key,
            let parameters = Self.header(of: compact), parameters["crit"] == nil
        else { throw Invalid("is not signed with RSA or ECDSA; give the provider a signing key") }

        let candidates = (keySet["keys"]?.asList ?? []).filter { key in
            key["kty"]?.asText == type && key["use"]?.asText ?? "sig" == "sig"
                && key["alg"]?.asText ?? algorithm == algorithm
                && (text("kid") == nil || key["kid"]?.asText == text("kid"))
        }
        guard candidates.contains(where: { Self.verify(token, with: $0) }) else {
            throw Invalid("is not signed by any of its keys")
        }
        var start: UnsafeMutablePointer<UInt8>?
        var count = 0
        guard cjose_jws_get_plaintext(token, &start, &count, nil),
            let claims = JSON(object: UnsafeRawBufferPointer(start: start, count: count))
        else { throw Invalid("is malformed") }
        self.claims = claims
    }

    /// The protected header. libcjose cannot say whether a parameter of any JSON type is present, as `crit` requires.
    private static func header(of compact: Secret) -> JSON? {
        let encoded = compact.withExposedBytes { $0.prefix { $0 != UInt8(ascii: ".") }.map(CChar.init(bitPattern:)) }
        var start: UnsafeMutablePointer<UInt8>?
        var count = 0
        guard cjose_base64url_decode(encoded, encoded.count, &start, &count, nil) else { return nil }
        defer { cjose_get_dealloc()(start) }
        return try? JSON(parsing: UnsafeRawBufferPointer(start: start, count: count))
    }

    private static func verify(_ token: OpaquePointer, with description: JSON) -> Bool {
        guard case let text = description.text, let key = cjose_jwk_import(text, text.utf8.count, nil) else {
            return false
        }
        defer { cjose_jwk_release(key) }
        let isWeak = cjose_jwk_get_kty(key, nil) == CJOSE_JWK_KTY_RSA && cjose_jwk_get_keysize(key, nil) < leastRSABits
        return !isWeak && cjose_jws_verify(token, key, nil)
    }

    /// Throws unless it is from one of `issuers`, for `client`, and good now. Returns its subject.
    func subject(from issuers: [String], for client: String) throws(Invalid) -> String {
        guard claims["iss"]?.asText.map(issuers.contains) == true else { throw Invalid("is from another issuer") }
        let audience = (claims["aud"]?.asList ?? []).map(\.asText)
        guard audience.contains(client), claims["azp"].map({ $0.asText == client }) ?? (audience.count == 1) else {
            throw Invalid("is for another client")
        }
        let now = Int(Machine.wallTime.components.seconds)
        guard let expiry = claims["exp"]?.asNumber, now < expiry else { throw Invalid("has expired") }
        guard claims["nbf"]?.asNumber ?? now <= now + Self.skewSeconds else { throw Invalid("is not good yet") }
        guard let subject = claims["sub"]?.asText, !subject.isEmpty else { throw Invalid("names nobody") }
        return subject
    }
}
