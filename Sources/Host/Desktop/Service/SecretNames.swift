import MortiseBus
import MortiseSystem

/// The names that the Secret Service specification fixes.
enum SecretNames {
    static let service = "org.freedesktop.secrets"
    static let root = "/org/freedesktop/secrets"
    static let portalPath = "/org/freedesktop/portal/desktop"
    /// Stands for no object, and for no need of a prompt.
    static let none = BusValue.path("/")

    static func interface(_ name: String) -> String { "org.freedesktop.Secret.\(name)" }
}

extension AppItem {
    /// No collection in a vault has a negative ID.
    static let sessionCollection: Int64 = -1
}

/// What an object path names.
enum SecretObject: Hashable {
    case service, portal
    case collection(Int64)
    case item(AppItemPlace)
    case session(Int)
    case prompt(Int)
    /// It has only children.
    case folder

    /// `resolve` gives the collection that has an alias.
    init?(path: String, resolve: (String) throws -> Int64?) rethrows {
        guard path.hasPrefix(SecretNames.root + "/") else {
            let isAbove = [SecretNames.root, SecretNames.portalPath].contains {
                $0.hasPrefix(path == "/" ? path : path + "/")
            }
            guard isAbove || path == SecretNames.root || path == SecretNames.portalPath else { return nil }
            self = isAbove ? .folder : path == SecretNames.root ? .service : .portal
            return
        }
        let parts = path.dropFirst(SecretNames.root.count).split(separator: "/").map(String.init)
        let found: SecretObject?
        switch (parts.first, parts.count) {
        case ("collection", 1), ("aliases", 1): found = .folder
        case ("session", 2): found = Int(parts[1]).map(Self.session)
        case ("prompt", 2): found = Int(parts[1]).map(Self.prompt)
        case ("collection", 2...3), ("aliases", 2...3):
            guard let id = try parts[0] == "aliases" ? resolve(parts[1]) : Self.collection(named: parts[1]) else {
                return nil
            }
            found =
                parts.count == 2 ? .collection(id) : Int64(parts[2]).map { .item(AppItemPlace(id: $0, collection: id)) }
        default: found = nil
        }
        guard let found else { return nil }
        self = found
    }

    var path: String {
        switch self {
        case .service, .folder: SecretNames.root
        case .portal: SecretNames.portalPath
        case .collection(AppItem.loginCollection): "\(SecretNames.root)/collection/login"
        case .collection(AppItem.sessionCollection): "\(SecretNames.root)/collection/session"
        case .collection(let id): "\(SecretNames.root)/collection/\(id)"
        case .item(let place): "\(Self.collection(place.collection).path)/\(place.id)"
        case .session(let number): "\(SecretNames.root)/session/\(number)"
        case .prompt(let number): "\(SecretNames.root)/prompt/\(number)"
        }
    }

    /// An item or a collection, as its store knows it.
    var place: AppItemPlace? {
        switch self {
        case .item(let place): place
        case .collection(let id): AppItemPlace(id: id, collection: AppItem.noCollection)
        default: nil
        }
    }

    var isInSessionCollection: Bool {
        place.map { [$0.id, $0.collection].contains(AppItem.sessionCollection) } == true
    }

    private static func collection(named name: String) -> Int64? {
        ["login": AppItem.loginCollection, "session": AppItem.sessionCollection][name]
            ?? Int64(name).flatMap { $0 > 1 ? $0 : nil }
    }
}

extension BusError {
    static let noSession = secret("NoSession", "There is no such session.")
    static let noSuchObject = secret("NoSuchObject", "There is no such item or collection.")

    static func standard(_ name: String, _ message: String) -> BusError {
        BusError(name: "org.freedesktop.DBus.Error.\(name)", message: message)
    }

    /// Whatever keeps the vault from serving an app is "locked" to it, so that it keeps what it has.
    init(_ error: any Error) {
        if let error = error as? BusError {
            self = error
            return
        }
        let error = MortiseError(error)
        let text = [error.message, error.remedy?.hint].compactMap(\.self).joined(separator: " ")
        self =
            switch error.code {
            case .notFound: .noSuchObject
            case .badInput: .standard("LimitsExceeded", text)
            case .refused: .standard("NotSupported", text)
            case .failed, .damaged: .standard("Failed", text)
            default: .secret("IsLocked", text)
            }
    }

    var isLocked: Bool { name == Self.secret("IsLocked", "").name }

    private static func secret(_ name: String, _ message: String) -> BusError {
        BusError(name: SecretNames.interface("Error.\(name)"), message: message)
    }
}

extension BusValue {
    /// `a{ss}`.
    init(_ attributes: Set<AppItem.Attribute>) {
        let sorted = attributes.sorted { $0.name.lexicographicallyPrecedes($1.name) }
        self = .array(
            "{ss}",
            sorted.map {
                .entry(
                    .text(String(decoding: $0.name, as: UTF8.self)), .text(String(decoding: $0.value, as: UTF8.self)))
            })
    }

    var asAttributes: Set<AppItem.Attribute> {
        Set(members.map { AppItem.Attribute($0[0].asText ?? "", $0[1].asText ?? "") })
    }

    var asPaths: [String] { members.compactMap(\.asText) }
}
