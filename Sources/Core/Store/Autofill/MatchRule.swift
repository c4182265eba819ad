import CMortisePCRE2

/// Limits which pages one address of a login is offered to. The rules and their numbers are Bitwarden's.
///
/// No rule offers a login to a site that its address does not name, or offers an HTTPS login to an HTTP page.
enum MatchRule: String, CaseIterable {
    case site = "0"
    case host = "1"
    case prefix = "2"
    case exact = "3"
    case pattern = "4"

    /// The rule number for an address that is never filled. An import gives such an address no `url` field.
    private static let never = "5"
    private static let fieldStart = "login.uris."
    private static let fieldEnd = ".match"

    /// The N of a field `login.uris.N.match`, or nil for any other field.
    static func number(of field: Name) -> Int? {
        guard field.bytes.starts(with: fieldStart.utf8), field.text.hasSuffix(fieldEnd) else { return nil }
        return Int(field.text.dropFirst(fieldStart.count).dropLast(fieldEnd.count))
    }

    /// The rule of a record's `url (number)`, given its rule fields by their N. Nil for a rule that is not known.
    static func rule(ofAddress number: Int, among fields: [Int: Secret]) -> MatchRule? {
        func holds(_ value: Secret, _ text: String) -> Bool {
            value.withoutLineEnding.withExposedBytes { $0.elementsEqual(text.utf8) }
        }
        // An address that is never filled counts towards N, but has no `url` field.
        let skipped = fields.filter { holds($0.value, never) }.keys.sorted()
        let position = skipped.reduce(number) { position, skipped in skipped <= position ? position + 1 : position }
        guard let value = fields[position] else { return .site }
        return allCases.first { holds(value, $0.rawValue) }
    }

    /// The label under which a login is indexed. A fill learns the rule from the label alone. Nil if it matches no page.
    func label(for address: Secret) -> [UInt8]? {
        if self == .pattern { return Self.sites(namedIn: address).isEmpty ? nil : label(host: []) }
        return Origin(saved: address).map { self == .site ? $0.site() : label(host: $0.host) }
    }

    /// The labels under which a login with this rule could be indexed if it matches `page`.
    func labels(for page: Origin) -> [[UInt8]] {
        self == .site ? page.possibleSites : [label(host: self == .pattern ? [] : page.host)]
    }

    /// Nil if a login with this rule and the address `saved` must not be offered to the page at `address`.
    func closeness(of saved: Secret, to page: Origin, at address: Secret?) -> Closeness? {
        guard self != .pattern else { return address.flatMap { Self.closeness(ofPattern: saved, to: page, at: $0) } }
        guard let origin = Origin(saved: saved), let closeness = origin.closeness(to: page) else { return nil }
        guard self != .site else { return closeness }
        guard origin.host == page.host, !origin.isWildcard else { return nil }
        guard self != .host else { return origin.unusualPort == page.unusualPort ? closeness : nil }
        let isMatch = address?.withExposedBytes { address in
            saved.withExposedBytes { self == .exact ? address.elementsEqual($0) : address.starts(with: $0) }
        }
        return isMatch == true ? closeness : nil
    }

    /// No site name contains a space, so these labels cannot collide with one.
    private func label(host: [UInt8]) -> [UInt8] { "\(rawValue) ".utf8 + host }

    private static func closeness(ofPattern pattern: Secret, to page: Origin, at address: Secret) -> Closeness? {
        // By itself, `example\.org` would also match https://evil.test/?example.org.
        guard sites(namedIn: pattern).contains(page.site()), address.count <= Limits.matchPattern.addressBytes else {
            return nil
        }
        return pattern.withExposedBytes { pattern -> Closeness? in
            let allowsHTTP = ["http:", "https?", "http(s)?", "http[s]?"].contains { scheme in
                pattern.indices.contains { pattern[$0...].starts(with: scheme.utf8) }
            }
            guard page.isSecure || allowsHTTP else { return nil }
            let outcome = address.withExposedBytes {
                mortise_search(pattern.start, pattern.count, $0.start, $0.count, UInt32(Limits.matchPattern.steps))
            }
            return outcome == .found ? .sameSite : nil
        }
    }

    /// The sites of the hosts that a regular expression spells out, such as example.org in `^https://\w+\.example\.org/`.
    private static func sites(namedIn pattern: Secret) -> [[UInt8]] {
        guard pattern.count <= Limits.matchPattern.addressBytes else { return [] }
        var literal: [UInt8] = []
        pattern.withExposedBytes { pattern in
            var rest = pattern[...]
            while let byte = rest.popFirst() {
                // An escaped dot or dash is itself. Any other escape, such as \d, ends a name.
                let escaped = byte == UInt8(ascii: "\\") ? rest.popFirst() : nil
                literal.append(escaped.map { ".-".utf8.contains($0) ? $0 : UInt8(ascii: " ") } ?? byte)
            }
        }
        let names = literal.split { byte in
            let character = Character(Unicode.Scalar(byte))
            return byte < 0x80 && !".-_".contains(character) && !character.isLetter && !character.isNumber
        }
        return names.compactMap { name in
            let host = name.drop { $0 == UInt8(ascii: ".") }
            guard host.contains(UInt8(ascii: ".")) || host.elementsEqual("localhost".utf8) else { return nil }
            return Origin(saved: Secret(copying: host))?.site()
        }
    }
}

extension Origin {
    fileprivate var unusualPort: Int? { port == (isSecure ? 443 : 80) ? nil : port }
}
