import CMortiseFido2

/// The capabilities that a key reports. The defaults describe a U2F-only key.
struct Features {
    private(set) var hasHMACSecret = false
    private(set) var hasPIN = false
    private(set) var hasFingerprint = false
    private(set) var alwaysVerifies = false
    private(set) var demandsNewPIN = false
    private(set) var model: [UInt8] = []
    private var enrollsUnverified = false
    private var longestList = UInt64.max
    private var longestID = UInt64.max

    var defaultVerification: Verification { canVerify ? .required : .off }

    /// Whether making a credential takes the PIN or a fingerprint, even one that is for a bare tap.
    var verifiesToEnroll: Bool { canVerify && !enrollsUnverified }

    var canVerify: Bool { hasPIN || hasFingerprint }

    /// Whether a fingerprint request's error means that the PIN is needed instead. CTAP 2.0 has no "UV blocked" status.
    func takesPIN(after failure: KeyError) -> Bool { hasPIN && [.fingerprintBlocked, .wantsPIN].contains(failure) }

    func checkSuitable(for verification: Verification) throws(KeyError) {
        if verification == .required, !canVerify { throw .cannotVerify }
        if verification == .off, alwaysVerifies { throw .insistsOnVerifying }
    }

    /// As many of `ids` as the key accepts in one list. An ID that is too long for the key cannot be one of its own.
    func fitting(_ ids: [[UInt8]]) -> ArraySlice<[UInt8]> {
        ids.filter { $0.count <= longestID }.prefix(Int(clamping: longestList))
    }
}

extension Features {
    /// Reads the answer to getInfo.
    init(info: OpaquePointer?) {
        func strings(_ start: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>?, _ count: Int) -> [String] {
            UnsafeBufferPointer(start: start, count: count).map { $0.map { String(cString: $0) } ?? "" }
        }
        func limit(_ stated: UInt64) -> UInt64 { stated == 0 ? .max : stated }

        let count = fido_cbor_info_options_len(info)
        let names = strings(fido_cbor_info_options_name_ptr(info), count)
        let values = UnsafeBufferPointer(start: fido_cbor_info_options_value_ptr(info), count: count)
        let enabled = zip(names, values).filter(\.1).map(\.0)
        let extensions = strings(fido_cbor_info_extensions_ptr(info), fido_cbor_info_extensions_len(info))

        hasHMACSecret = extensions.contains("hmac-secret")
        hasPIN = enabled.contains("clientPin")
        hasFingerprint = enabled.contains("uv")
        alwaysVerifies = enabled.contains("alwaysUv")
        demandsNewPIN = fido_cbor_info_new_pin_required(info)
        enrollsUnverified = enabled.contains("makeCredUvNotRqd")
        model = Array(
            UnsafeBufferPointer(start: fido_cbor_info_aaguid_ptr(info), count: fido_cbor_info_aaguid_len(info)))
        longestList = limit(fido_cbor_info_maxcredcntlst(info))
        longestID = limit(fido_cbor_info_maxcredidlen(info))
    }
}
