import MortiseBus
import MortiseSystem

/// The properties of one object, as they are now.
struct ObjectProperties {
    private let object: SecretObject
    private let service: SecretService
    /// Nil while it is locked, and for an object that is no item or collection.
    private var item: AppItem?

    init(of object: SecretObject, in service: SecretService) throws {
        self.object = object
        self.service = service
        guard object.place != nil else { return }
        do { item = try service.store(of: object).item(at: object) } catch let error as MortiseError
            where error.code == .damaged
        {
            // So that a person can find it, and delete it.
            item = AppItem(in: 0, label: "(damaged)", at: 0)
        } catch  where BusError(error).isLocked {
            if case .item = object { service.noteDescribedWhileLocked(object) }
        }
    }

    /// The name and signature of each that the object has.
    var declared: [(name: String, type: String)] {
        Interface.own(of: object).map { Interface.fields(in: "\($0.readOnlyProperties) \($0.writableProperties)") }
            ?? []
    }

    /// A list that cannot be had while the vault is away is left out, since an empty one would be untrue.
    func all(except skipped: String? = nil) throws -> [(name: String, value: BusValue)] {
        try declared.filter { $0.name != skipped }.compactMap { name, _ in
            do { return (name, try value(of: name)) } catch  where BusError(error).isLocked { return nil }
        }
    }

    func value(of name: String) throws -> BusValue {
        switch declared.first(where: { $0.name == name })?.name {
        case "Collections":
            let ids = try VaultItems().collectionIDs() + [AppItem.sessionCollection]
            return .paths(ids.map { SecretObject.collection($0).path })
        case "Items":
            let places = try service.store(of: object).search([], in: object.place?.id).places
            return .paths(places.map { SecretObject.item($0).path })
        case "Locked": return .flag(item == nil)
        case "Label": return .text(item?.label ?? lockedLabel)
        case "Attributes": return BusValue(item?.attributes ?? [])
        case "Created": return .largeNumber(UInt64(clamping: item?.created ?? 0))
        case "Modified": return .largeNumber(UInt64(clamping: item?.modified ?? 0))
        case "version": return .number(1)
        default: throw BusError.standard("UnknownProperty", "The object has no such property.")
        }
    }

    private var lockedLabel: String {
        guard case .collection(let id) = object else { return "" }
        return id == AppItem.loginCollection ? "Login" : "Locked keyring"
    }
}

extension Call {
    func getProperty() throws -> [BusValue] {
        [
            .variant(
                try ObjectProperties(of: object, in: service).value(of: namesOwnInterface ? self[1].asText ?? "" : ""))
        ]
    }

    func getAllProperties() throws -> [BusValue] {
        [.properties(namesOwnInterface ? try ObjectProperties(of: object, in: service).all() : [])]
    }

    func setProperty() throws -> [BusValue] {
        let value = self[2][0]
        let writable = Interface.fields(in: Interface.own(of: object)?.writableProperties ?? "")
        guard namesOwnInterface, let property = writable.first(where: { $0.name == self[1].asText }) else {
            throw BusError.standard("PropertyReadOnly", "The object has no such property that can be set.")
        }
        guard value.signature == property.type else {
            throw BusError.standard("InvalidArgs", "\(property.name) has the type \(property.type).")
        }
        try change { item in
            if property.name == "Label" {
                item.label = value.asText ?? ""
            } else {
                item.attributes = value.asAttributes
            }
        }
        return []
    }

    func introspect() throws -> [BusValue] {
        let path = message.path ?? "/"
        let prefix = path == "/" ? path : path + "/"
        var below =
            [SecretNames.portalPath]
            + ["collection", "aliases/default", "aliases/session"].map { "\(SecretNames.root)/\($0)" }
        let listing = object.place != nil ? (object, "Items") : (.service, "Collections")
        below += (try? ObjectProperties(of: listing.0, in: service).value(of: listing.1).asPaths) ?? []
        let children = Set(
            below.filter { $0.hasPrefix(prefix) }.map { $0.dropFirst(prefix.count).prefix { $0 != "/" } })
        let parts = Interface.all(of: object).map(\.xml) + children.sorted().map { "<node name=\"\($0)\"/>" }
        return [.text((["<node>"] + parts + ["</node>\n"]).joined(separator: "\n"))]
    }

    private var namesOwnInterface: Bool { ["", Interface.own(of: object)?.name].contains(self[0].asText) }
}
