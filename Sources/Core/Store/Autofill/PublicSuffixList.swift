import CMortisePSL

/// The machine's Public Suffix List, private section included, as libpsl reads it.
enum PublicSuffixList {
    static func require() throws {
        guard mortise_load_psl() == nil else { return }
        throw MortiseError(
            .unavailable, "Sites cannot be matched, since libpsl or its list is not installed.",
            remedy: .installSuffixList)
    }

    /// The registrable domain of a host. Nil for a public suffix or a single label, or if the list is not installed.
    static func registrableDomain(of host: [UInt8]) -> [UInt8]? {
        guard let library = mortise_load_psl()?.pointee else { return nil }
        return (host.map(CChar.init(bitPattern:)) + [0]).withUnsafeBufferPointer { name in
            guard let start = name.baseAddress, let domain = library.registrable_domain(library.list, start) else {
                return nil
            }
            return Array(host.dropFirst(domain - start))
        }
    }

    /// Converts an international name to ASCII as browsers do, which keeps `ß` distinct from `ss`.
    static func ascii(_ name: [UInt8]) -> [UInt8]? {
        guard let library = mortise_load_psl()?.pointee else { return nil }
        var result: UnsafeMutablePointer<UInt8>?
        defer { library.free_ascii(result) }
        let flags = Int32(IDN2_NFC_INPUT.rawValue | IDN2_NONTRANSITIONAL.rawValue)
        guard library.to_ascii(name + [0], &result, flags) == IDN2_OK.rawValue, let result else { return nil }
        return Array(String(cString: result).utf8)
    }
}
