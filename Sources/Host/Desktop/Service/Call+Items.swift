import MortiseBus
import MortiseSystem
import MortiseWire

// Finding, making and removing items and collections.
extension Call {
    func searchAll() throws -> [BusValue] {
        let found = try VaultItems().search(self[0].asAttributes, in: nil)
        let temporary = service.sessionItems.search(self[0].asAttributes, in: nil).places
        return found.isOpen ? [paths(found.places + temporary), paths([])] : [paths(temporary), paths(found.places)]
    }

    func searchCollection() throws -> [BusValue] {
        [paths(try service.store(of: object).search(self[0].asAttributes, in: id).places)]
    }

    func createItem() throws -> [BusValue] {
        let properties = self[0]
        let attributes = properties["\(Interface.item.name).Attributes"]
        guard ["a{ss}", ""].contains(attributes.signature) else {
            throw BusError.standard("InvalidArgs", "Attributes are pairs of strings.")
        }
        var item = AppItem(
            in: id, label: properties["\(Interface.item.name).Label"].asText ?? "", attributes: attributes.asAttributes,
            at: now)
        try decode(self[1], into: &item)
        let replacing = self[2].asFlag == true
        let before = replacing ? try store.search(item.identity, in: id).places : []
        let place = AppItemPlace(id: try store.put(item, replacing: replacing).id, collection: id)
        if before.contains(place) {
            try noteChange(of: .item(place))
        } else {
            service.signal("Created", of: .item(place))
        }
        return [.path(SecretObject.item(place).path), SecretNames.none]
    }

    func setSecret() throws -> [BusValue] {
        try change { try decode(self[0], into: &$0) }
        return []
    }

    func delete() throws -> [BusValue] {
        // A damaged item cannot be read, and can still be removed.
        do { _ = try store.item(at: object) } catch let error as MortiseError where error.code == .damaged {}
        try store.remove(id)
        // The login collection is only emptied, since apps count on there being one.
        service.signal(object == .collection(AppItem.loginCollection) ? "Changed" : "Deleted", of: object)
        if case .collection = object { try noteCollectionsChanged() }
        return [SecretNames.none]
    }

    func createCollection() throws -> [BusValue] {
        let alias = self[1].asText ?? ""
        let label = self[0]["\(Interface.collection.name).Label"].asText ?? ""
        if !alias.isEmpty { try check(alias: alias) }
        func create() throws -> BusValue {
            if !alias.isEmpty, let known = try service.collection(withAlias: alias) {
                return .path(SecretObject.collection(known).path)
            }
            let new = AppItem(
                in: AppItem.noCollection, label: label,
                attributes: alias.isEmpty ? [] : [AppItem.Attribute(alias: alias)],
                at: now)
            let made = SecretObject.collection(try VaultItems(process: app.process).put(new, replacing: false).id)
            service.signal("Created", of: made)
            try noteCollectionsChanged()
            return .path(made.path)
        }
        do { return [try create(), SecretNames.none] } catch  where BusError(error).isLocked {
            return [SecretNames.none, try offerPrompt(ifDismissed: SecretNames.none, create)]
        }
    }

    func readAlias() throws -> [BusValue] {
        [
            try service.collection(withAlias: self[0].asText ?? "").map { .path(SecretObject.collection($0).path) }
                ?? SecretNames.none
        ]
    }

    func setAlias() throws -> [BusValue] {
        let alias = self[0].asText ?? ""
        try check(alias: alias)
        let target = try self[1].asText == "/" ? nil : service.object(at: self[1].asText ?? "") ?? .folder
        guard alias != "session", target?.isInSessionCollection != true else {
            throw BusError.standard("NotSupported", "The session collection's alias is fixed.")
        }
        let vault = VaultItems(process: app.process)
        try vault.setAlias(alias, to: target.map { try vault.item(at: $0) }.map(collectionID))
        return []
    }

    /// Stores a new version of the called item or collection.
    func change(_ edit: (inout AppItem) throws -> Void) throws {
        var item = try store.item(at: object, withSecret: object.place?.collection != AppItem.noCollection)
        try edit(&item)
        item.modified = now
        try store.put(item, replacing: false)
        try noteChange(of: object)
    }

    private func noteChange(of object: SecretObject) throws {
        service.signalChange(of: object, to: try ObjectProperties(of: object, in: service).all(except: "Items"))
    }

    private func noteCollectionsChanged() throws {
        service.signalChange(of: .service, to: try ObjectProperties(of: .service, in: service).all())
    }

    private func collectionID(of item: AppItem) throws -> Int64 {
        guard item.collection == AppItem.noCollection else { throw BusError.noSuchObject }
        return item.id
    }

    /// An alias is the last part of an object path.
    private func check(alias: String) throws {
        guard !alias.isEmpty, alias.allSatisfy({ $0.isASCII && ($0.isLetter || $0.isNumber || $0 == "_") }) else {
            throw BusError.standard("InvalidArgs", "An alias has only letters, digits and underscores.")
        }
    }

    private func paths(_ places: [AppItemPlace]) -> BusValue { .paths(places.map { SecretObject.item($0).path }) }
}
