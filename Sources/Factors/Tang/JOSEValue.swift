import CMortiseLibjose
import Glibc
import MortiseEngine

/// A key, a signature or any other JSON value, as libjose takes it. Unchecked, since none is changed once it is shared.
final class JOSEValue: @unchecked Sendable {
    private let json: UnsafeMutablePointer<json_t>

    private init?(owning json: UnsafeMutablePointer<json_t>?) {
        guard let json else { return nil }
        self.json = json
    }

    convenience init?(parsing bytes: Secret) {
        self.init(
            owning: bytes.withExposedBytes {
                json_loadb($0.baseAddress?.assumingMemoryBound(to: CChar.self), $0.count, 0, nil)
            })
    }

    /// An object of these members. Nil if one of them is.
    convenience init?(_ members: KeyValuePairs<String, JOSEValue?>) {
        self.init(owning: json_object())
        for (key, value) in members {
            guard let value, json_object_set(json, key, value.json) == 0 else { return nil }
        }
    }

    convenience init?(text: String) { self.init(owning: json_string(text)) }

    deinit { json_decref(json) }

    subscript(key: String) -> JOSEValue? { JOSEValue(owning: json_incref(json_object_get(json, key))) }

    var items: [JOSEValue] {
        (0..<json_array_size(json)).compactMap { JOSEValue(owning: json_incref(json_array_get(json, $0))) }
    }

    var text: String? { json_string_value(json).map { String(cString: $0) } }

    /// As compact JSON. It is for public values only.
    var encoded: [UInt8] {
        guard let text = json_dumps(json, Int(JSON_COMPACT | JSON_SORT_KEYS)) else { return [] }
        defer { free(text) }
        return Array(String(cString: text).utf8)
    }

    /// The bytes of a base64url string.
    var decoded: Secret? {
        let size = jose_b64_dec(json, nil, 0)
        guard size > 0 else { return nil }
        let bytes = Secret(capacity: size) { max(0, jose_b64_dec(json, $0.baseAddress, size)) }
        return bytes.count == size ? bytes : nil
    }
}

// What a JSON Web Key can do.
extension JOSEValue {
    /// A new private key for the McCallum-Relyea exchange, on the curve of `other`.
    static func newExchangeKey(like other: JOSEValue) -> JOSEValue? {
        guard let key = JOSEValue(["alg": JOSEValue(text: "ECMR"), "crv": other["crv"]]), jose_jwk_gen(nil, key.json)
        else {
            return nil
        }
        return key
    }

    /// Just the public point. Any other member that a server adds could change what ``exchange(with:)`` computes.
    var point: JOSEValue? {
        JOSEValue([
            "alg": JOSEValue(text: "ECMR"), "kty": JOSEValue(text: "EC"), "crv": self["crv"], "x": self["x"],
            "y": self["y"],
        ])
    }

    /// Just what the thumbprint covers. libjose would take a key with a member `keys` for a set, and trust those instead.
    var verificationKey: JOSEValue? {
        JOSEValue(["kty": JOSEValue(text: "EC"), "crv": self["crv"], "x": self["x"], "y": self["y"]])
    }

    /// A private key multiplies a point. A point adds a private key's point, and subtracts any other.
    func exchange(with other: JOSEValue) -> JOSEValue? { JOSEValue(owning: jose_jwk_exc(nil, json, other.json))?.point }

    func permits(_ operation: String) -> Bool { jose_jwk_prm(nil, json, true, operation) }

    func thumbprint(by hash: String = "S256") -> String? { JOSEValue(owning: jose_jwk_thp(nil, json, hash))?.text }

    func hasSigned(_ signed: JOSEValue) -> Bool { jose_jws_ver(nil, signed.json, nil, json, false) }
}
