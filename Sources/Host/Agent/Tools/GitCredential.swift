import MortiseCore

/// What git tells a credential helper: lines of `key=value`, as git-credential(1) describes them.
struct GitCredential {
    static let expiryAttribute = "password_expiry_utc"
    /// The attributes that accompany a password that is an access token. Each is kept in a field of the same name.
    static let tokenAttributes = [expiryAttribute, "oauth_refresh_token"]

    private let scheme: String
    private let host: String
    private let path: String?
    let username: Secret?
    let password: Secret?
    /// The values of those ``tokenAttributes`` that git gave.
    let tokenDetails: [String: Secret]

    /// Nil unless the description has a protocol and a host. Unknown attributes are ignored.
    init?(_ description: Secret) {
        var attributes: [String: Secret] = [:]
        description.withExposedBytes { bytes in
            for line in bytes.split(separator: UInt8(ascii: "\n")) {
                guard let equals = line.firstIndex(of: UInt8(ascii: "=")) else { continue }
                attributes[String(decoding: line[..<equals], as: UTF8.self)] = Secret(copying: line[(equals + 1)...])
            }
        }
        // Backslashes are escaped first, so that no two values come out alike.
        func text(_ key: String) -> String? {
            attributes[key]?.withExposedBytes { bytes in
                let escaped = bytes.flatMap { $0 == UInt8(ascii: "\\") ? [$0, $0] : [$0] }
                return Secret(copying: escaped).inert().withExposedBytes { String(decoding: $0, as: UTF8.self) }
            }
        }
        guard let scheme = text("protocol"), !scheme.isEmpty, let host = text("host") else { return nil }
        self.scheme = scheme
        self.host = host.lowercased()
        path = text("path")
        username = attributes["username"]
        password = attributes["password"]
        tokenDetails = attributes.filter { Self.tokenAttributes.contains($0.key) }
    }

    /// Identifies the service exactly. The helper stores this in each record that it makes.
    var service: Secret {
        Secret(copying: "protocol=\(scheme)\nhost=\(host)\n\(path.map { "path=\($0)\n" } ?? "")".utf8)
    }

    /// What the name of every record for its host starts with.
    var folder: String { "git/\(String(host.unicodeScalars.prefix(100)))/" }

    /// The name for a new record. It is only a label, so it may be truncated.
    var name: String {
        let user = username?.inert().withExposedBytes { String(decoding: $0, as: UTF8.self) }
        return folder + String([path, user].compactMap { $0 }.joined(separator: "/").unicodeScalars.prefix(120))
    }

    /// Nil unless the protocol is HTTP or HTTPS, and the host is a plain host name with an optional port.
    var origin: Origin? {
        guard ["http", "https"].contains(scheme), !host.utf8.contains(where: "@/?# ".utf8.contains) else { return nil }
        return Origin(page: address)
    }

    /// As much of the repository's address as git has told.
    var address: Secret { Secret(copying: "\(scheme)://\(host)/\(path ?? "")".utf8) }

    /// Whether a saved address names this very repository.
    func isNamed(by address: Secret) -> Bool {
        path.map { path in address.withExposedBytes { $0.reversed().starts(with: "/\(path)".utf8.reversed()) } }
            ?? false
    }

    /// Whether git would read `value` back unchanged, and not take part of it for another attribute.
    static func canCarry(_ value: Secret?) -> Bool {
        value?.withExposedBytes { !$0.contains(where: "\n\r\0".utf8.contains) } ?? true
    }

    static func answer(_ attributes: [String: Secret]) -> Secret {
        ByteWriter.secret { writer in
            for key in ["username", "password"] + tokenAttributes {
                guard let value = attributes[key] else { continue }
                writer.append("\(key)=")
                writer.append(value)
                writer.append("\n")
            }
        }
    }
}
