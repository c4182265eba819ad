import MortiseBus

/// One D-Bus interface. Calls are dispatched, and introspection is written, from this one description.
struct Interface {
    struct Method {
        let name: String
        /// Arguments and results, each as "name:signature", with spaces between.
        let arguments: String
        let results: String
        /// Returns the results, or nil if the reply is sent later.
        let run: (Call) throws -> [BusValue]?

        init(_ name: String, _ arguments: String, _ results: String, _ run: @escaping (Call) throws -> [BusValue]?) {
            self.name = name
            self.arguments = arguments
            self.results = results
            self.run = run
        }

        var signature: String { Interface.fields(in: arguments).map(\.type).joined() }
    }

    let name: String
    var methods: [Method] = []
    var signals: KeyValuePairs<String, String> = [:]
    var readOnlyProperties = ""
    var writableProperties = ""

    /// The interfaces of an object, apart from those that every object has.
    static func own(of object: SecretObject) -> Interface? {
        switch object {
        case .service: service
        case .collection: collection
        case .item: item
        case .session: session
        case .prompt: prompt
        case .portal: portal
        case .folder: nil
        }
    }

    static func all(of object: SecretObject) -> [Interface] {
        [own(of: object), properties, introspectable].compactMap(\.self)
    }

    static func fields(in list: String) -> [(name: String, type: String)] {
        list.split(separator: " ").map { $0.split(separator: ":") }.map { (String($0[0]), String($0[1])) }
    }

    var xml: String {
        func arguments(_ list: String, _ direction: String = "") -> String {
            Self.fields(in: list).map { "<arg name=\"\($0.name)\" type=\"\($0.type)\"\(direction)/>" }.joined()
        }
        func properties(_ list: String, _ access: String) -> [String] {
            Self.fields(in: list).map { "<property name=\"\($0.name)\" type=\"\($0.type)\" access=\"\(access)\"/>" }
        }
        let calls = methods.map {
            "<method name=\"\($0.name)\">\(arguments($0.arguments, " direction=\"in\""))\(arguments($0.results, " direction=\"out\""))</method>"
        }
        let events = signals.map { "<signal name=\"\($0.key)\">\(arguments($0.value))</signal>" }
        let members =
            calls + events + properties(readOnlyProperties, "read") + properties(writableProperties, "readwrite")
        return (["<interface name=\"\(name)\">"] + members + ["</interface>"]).joined(separator: "\n")
    }
}

// Only the main thread uses these.
extension Interface {
    nonisolated(unsafe) static let service = Interface(
        name: SecretNames.interface("Service"),
        methods: [
            Method("OpenSession", "algorithm:s input:v", "output:v result:o") { try $0.openSession() },
            Method("CreateCollection", "properties:a{sv} alias:s", "collection:o prompt:o") {
                try $0.createCollection()
            },
            Method("SearchItems", "attributes:a{ss}", "unlocked:ao locked:ao") { try $0.searchAll() },
            Method("Unlock", "objects:ao", "unlocked:ao prompt:o") { try $0.unlock() },
            Method("Lock", "objects:ao", "locked:ao Prompt:o") { try $0.lock() },
            Method("GetSecrets", "items:ao session:o", "secrets:a{o(oayays)}") { try $0.getSecrets() },
            Method("ReadAlias", "name:s", "collection:o") { try $0.readAlias() },
            Method("SetAlias", "name:s collection:o", "") { try $0.setAlias() },
        ],
        signals: [
            "CollectionCreated": "collection:o", "CollectionDeleted": "collection:o",
            "CollectionChanged": "collection:o",
        ],
        readOnlyProperties: "Collections:ao")

    nonisolated(unsafe) static let collection = Interface(
        name: SecretNames.interface("Collection"),
        methods: [
            Method("Delete", "", "prompt:o") { try $0.delete() },
            Method("SearchItems", "attributes:a{ss}", "results:ao") { try $0.searchCollection() },
            Method("CreateItem", "properties:a{sv} secret:(oayays) replace:b", "item:o prompt:o") {
                try $0.createItem()
            },
        ],
        signals: ["ItemCreated": "item:o", "ItemDeleted": "item:o", "ItemChanged": "item:o"],
        readOnlyProperties: "Items:ao Locked:b Created:t Modified:t", writableProperties: "Label:s")

    nonisolated(unsafe) static let item = Interface(
        name: SecretNames.interface("Item"),
        methods: [
            Method("Delete", "", "Prompt:o") { try $0.delete() },
            Method("GetSecret", "session:o", "secret:(oayays)") { try $0.getSecret() },
            Method("SetSecret", "secret:(oayays)", "") { try $0.setSecret() },
        ], readOnlyProperties: "Locked:b Created:t Modified:t", writableProperties: "Attributes:a{ss} Label:s")

    nonisolated(unsafe) static let session = Interface(
        name: SecretNames.interface("Session"), methods: [Method("Close", "", "") { try $0.closeSession() }])

    nonisolated(unsafe) static let prompt = Interface(
        name: SecretNames.interface("Prompt"),
        methods: [
            Method("Prompt", "window_id:s", "") { try $0.startPrompt(isDismissed: false) },
            Method("Dismiss", "", "") { try $0.startPrompt(isDismissed: true) },
        ], signals: ["Completed": "dismissed:b result:v"])

    nonisolated(unsafe) static let portal = Interface(
        name: "org.freedesktop.impl.portal.Secret",
        methods: [
            Method("RetrieveSecret", "handle:o app_id:s fd:h options:a{sv}", "response:u results:a{sv}") {
                try $0.retrievePortalSecret()
            }
        ], readOnlyProperties: "version:u")

    nonisolated(unsafe) static let properties = Interface(
        name: Bus.properties,
        methods: [
            Method("Get", "interface:s name:s", "value:v") { try $0.getProperty() },
            Method("GetAll", "interface:s", "properties:a{sv}") { try $0.getAllProperties() },
            Method("Set", "interface:s name:s value:v", "") { try $0.setProperty() },
        ], signals: ["PropertiesChanged": "interface:s changed:a{sv} invalidated:as"])

    nonisolated(unsafe) static let introspectable = Interface(
        name: "org.freedesktop.DBus.Introspectable",
        methods: [Method("Introspect", "", "xml:s") { try $0.introspect() }])
}
