import MortiseEngine

/// A Tang server's present keys, as it has signed them.
struct Advertisement: Sendable {
    /// More than any server has. It bounds the signatures that a stranger's answer can have checked.
    private static let mostKeys = 16

    let exchangeKeys: [JOSEValue]
    private let signingKeys: [JOSEValue]
    private let signed: JOSEValue

    /// Nil unless it has keys of both sorts. No signature is checked yet.
    init?(_ bytes: Secret) {
        guard let signed = JOSEValue(parsing: bytes), let payload = signed["payload"]?.decoded,
            let keys = JOSEValue(parsing: payload)?["keys"]?.items, keys.count <= Self.mostKeys,
            signed["signatures"]?.items.count ?? 1 <= Self.mostKeys
        else { return nil }
        self.signed = signed
        exchangeKeys = keys.filter { $0.permits("deriveKey") }.compactMap(\.point)
        signingKeys = keys.filter { $0.permits("verify") }.compactMap(\.verificationKey)
        guard !exchangeKeys.isEmpty, !signingKeys.isEmpty else { return nil }
    }

    /// The keys that it lists and that have signed it.
    var signers: [JOSEValue] { signingKeys.filter(isSigned) }

    func isSigned(by key: JOSEValue) -> Bool { key.hasSigned(signed) }

    func lists(exchangeKey key: JOSEValue) -> Bool { exchangeKeys.contains { $0.thumbprint() == key.thumbprint() } }
}
