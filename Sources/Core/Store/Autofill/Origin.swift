import CMortisePSL

/// The scheme, host and port of a web address, in canonical form.
///
/// An address that browsers and other programs would parse differently has no origin, so a trick can only lose a match.
package struct Origin: Equatable, Sendable {
    private static let hostBytes = 253

    let isSecure: Bool
    /// ASCII in lower case, with no final dot. An IPv6 address keeps its brackets.
    let host: [UInt8]
    let isIPAddress: Bool
    let port: Int
    /// Whether it was saved as `*.HOST`, which stands for the hosts under `host`.
    let isWildcard: Bool

    /// Reads the address of a page, which must say whether it is HTTP or HTTPS.
    package init?(page address: Secret) { self.init(address, needingScheme: true) }

    /// Like ``init(page:)``, but throws if the address has no scheme at all.
    package init?(requestedPage address: Secret) throws {
        // Assuming HTTPS would hand a login to any page whose scheme the caller left off.
        guard address.withExposedBytes({ $0.contains(UInt8(ascii: ":")) }) else {
            throw MortiseError(
                .badInput, "The page's address does not say whether it is HTTPS.",
                remedy: .advice("Give all of it, like https://example.org/login."))
        }
        self.init(page: address)
    }

    /// Reads the `url` of a record. Without a scheme it means HTTPS.
    package init?(saved address: Secret) { self.init(address.savedText, needingScheme: false) }

    /// Whether a saved address starts with `https://`, rather than having no scheme.
    static func statesHTTPS(_ address: Secret) -> Bool {
        address.savedText.withExposedBytes {
            $0.drop { $0 <= " " }.starts(with: "https://".utf8) { $0.lowercased == $1 }
        }
    }

    private init?(_ address: Secret, needingScheme: Bool) {
        guard let origin = address.withExposedBytes({ Origin(parsing: $0, needingScheme: needingScheme) }) else {
            return nil
        }
        self = origin
    }

    private init?(parsing address: UnsafeRawBufferPointer, needingScheme: Bool) {
        var rest = address.drop { $0 <= " " }
        while let last = rest.last, last <= " " { rest = rest.dropLast() }
        let stated = [("https://", true), ("http://", false)].first { scheme, _ in
            rest.starts(with: scheme.utf8) { $0.lowercased == $1 }
        }
        if let stated {
            rest = rest.dropFirst(stated.0.utf8.count)
        } else {
            guard !needingScheme else { return nil }
            let start = ["//", "*://"].first { rest.starts(with: $0.utf8) }
            rest = rest.dropFirst(start?.utf8.count ?? 0)
        }
        isSecure = stated?.1 ?? true

        let authority = rest.prefix { $0 != "/" && $0 != "?" && $0 != "#" }
        // A browser ends the host at a backslash and drops tabs and line breaks, but other programs do not. With a
        // space it is a command, such as `ssh me@example.org`, whose password is not for a web page.
        guard authority.count <= Limits.originBytes, !authority.contains(where: { $0 == "\\" || $0 <= " " }) else {
            return nil
        }
        var name = authority
        if let at = authority.lastIndex(where: { $0 == "@" }) {
            // With no scheme, `me@example.org` is a shell account or an email address.
            guard stated != nil else { return nil }
            name = authority[(at + 1)...]
        }
        var port: Int?
        if let colon = name.lastIndex(where: { $0 == ":" || $0 == "]" }), name[colon] == ":" {
            let digits = name[(colon + 1)...]
            port = digits.allSatisfy(\.isDigit) ? UInt16(String(decoding: digits, as: UTF8.self)).map(Int.init) : nil
            // `https://example.org:/` has the default port, but `ftp://example.org` must not be read as the host "ftp".
            guard port != nil || digits.isEmpty && stated != nil else { return nil }
            // With no scheme, port 22 means SSH.
            guard stated != nil || port != 22 else { return nil }
            name = name[..<colon]
        }
        self.port = port ?? (isSecure ? 443 : 80)
        isWildcard = !needingScheme && name.starts(with: "*.".utf8)
        guard let (host, isIPAddress) = Self.canonical(Array(name.dropFirst(isWildcard ? 2 : 0))),
            !(isWildcard && isIPAddress)
        else { return nil }
        self.host = host
        self.isIPAddress = isIPAddress
    }

    private static func canonical(_ name: [UInt8]) -> (host: [UInt8], isIPAddress: Bool)? {
        if name.starts(with: "[".utf8), name.last == UInt8(ascii: "]") {
            return ipAddress(name.dropFirst().dropLast(), AF_INET6).map { ("[".utf8 + $0 + "]".utf8, true) }
        }
        guard var host = name.allSatisfy({ $0 < 0x80 }) ? name.map(\.lowercased) : PublicSuffixList.ascii(name)
        else { return nil }
        if host.last == UInt8(ascii: ".") { host.removeLast() }
        let labels = host.split(omittingEmptySubsequences: false) { $0 == "." }
        // Checked after the conversion, which turns some characters into slashes and at signs.
        guard host.count <= hostBytes, let last = labels.last, !labels.contains(where: { $0.isEmpty }),
            host.allSatisfy({ $0.isLowercase || $0.isDigit || $0 == "-" || $0 == "_" || $0 == "." })
        else { return nil }
        guard last.allSatisfy(\.isDigit) || last.starts(with: "0x".utf8) else { return (host, false) }
        // Only four decimal numbers are accepted, since programs disagree about `010.1` and `0x7f000001`.
        return ipAddress(host[...], AF_INET).map { ($0, true) }
    }

    private static func ipAddress(_ text: ArraySlice<UInt8>, _ family: Int32) -> [UInt8]? {
        var binary = in6_addr()
        var canonical = [CChar](repeating: 0, count: Int(INET6_ADDRSTRLEN))
        guard inet_pton(family, String(decoding: text, as: UTF8.self), &binary) == 1,
            inet_ntop(family, &binary, &canonical, socklen_t(INET6_ADDRSTRLEN)) != nil
        else { return nil }
        return canonical.prefix { $0 != 0 }.map(UInt8.init(bitPattern:))
    }
}

extension UInt8 {
    fileprivate var isDigit: Bool { UInt8(ascii: "0")...UInt8(ascii: "9") ~= self }

    fileprivate var isLowercase: Bool { UInt8(ascii: "a")...UInt8(ascii: "z") ~= self }

    fileprivate var lowercased: UInt8 { UInt8(ascii: "A")...UInt8(ascii: "Z") ~= self ? self | 0x20 : self }

    fileprivate static func == (byte: UInt8, letter: Unicode.Scalar) -> Bool { UInt32(byte) == letter.value }

    fileprivate static func != (byte: UInt8, letter: Unicode.Scalar) -> Bool { UInt32(byte) != letter.value }

    fileprivate static func <= (byte: UInt8, letter: Unicode.Scalar) -> Bool { UInt32(byte) <= letter.value }
}
