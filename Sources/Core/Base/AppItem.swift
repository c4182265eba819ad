/// A secret that an app keeps through the desktop's Secret Service, or a collection of those.
package struct AppItem: Sendable {
    /// Apps find their items by these. They are bytes, since equal `String`s may differ in theirs.
    package struct Attribute: Hashable, Sendable {
        package let name: [UInt8]
        package let value: [UInt8]

        package init(_ name: String, _ value: String) {
            self.name = Array(name.utf8)
            self.value = Array(value.utf8)
        }

        /// The attribute of the collection that an alias names.
        package init(alias: String) { self.init("alias", alias) }
    }

    /// The `collection` of a collection.
    package static let noCollection: Int64 = 0
    /// The collection that every vault has from the start.
    package static let loginCollection: Int64 = 1

    /// Later items have higher IDs. It is 0 until the item is stored.
    package var id: Int64 = 0
    package var collection: Int64
    package var label: String
    package var attributes: Set<Attribute>
    package var secret: Secret
    package var contentType: String
    /// In seconds since 1970.
    package var created: Int64
    package var modified: Int64

    package init(
        in collection: Int64, label: String, attributes: Set<Attribute> = [], secret: Secret = Secret(copying: []),
        contentType: String = "text/plain", at time: Int64
    ) {
        self.collection = collection
        self.label = label
        self.attributes = attributes
        self.secret = secret
        self.contentType = contentType
        created = time
        modified = time
    }

    /// The attributes by which two items are the same to their app.
    ///
    /// gnome-keyring adds one to an item that was stored without a schema, and the app must still replace that item.
    package var identity: Set<Attribute> {
        attributes.subtracting([Attribute("xdg:schema", "org.freedesktop.Secret.Generic")])
    }

    package func checkSize() throws {
        let text = attributes.reduce(label.utf8.count + contentType.utf8.count) { $0 + $1.name.count + $1.value.count }
        guard secret.count > Limits.fieldBytes || text > Limits.appTextBytes || attributes.count > Limits.appAttributes
        else { return }
        throw MortiseError(
            .badInput,
            "An app's item holds a secret of up to \(Limits.fieldBytes >> 20) MiB, and up to \(Limits.appAttributes) "
                + "attributes. Those and its label take up to \(Limits.appTextBytes >> 10) KiB.")
    }

    package func write(to writer: inout ByteWriter) {
        for number in [id, collection, created, modified] { writer.i64(number) }
        for text in [label, contentType] { writer.text(text) }
        writer.list(Array(attributes)) { $1.write(to: &$0) }
        writer.secret(secret)
    }

    package init(from reader: inout ByteReader) throws {
        id = try reader.i64()
        collection = try reader.i64()
        created = try reader.i64()
        modified = try reader.i64()
        label = try reader.text()
        contentType = try reader.text()
        attributes = Set(try reader.list(Attribute.init(from:)))
        secret = try reader.secret()
    }
}

extension AppItem.Attribute {
    package func write(to writer: inout ByteWriter) { for bytes in [name, value] { writer.bytes(bytes) } }

    package init(from reader: inout ByteReader) throws { self.init(try reader.text(), try reader.text()) }
}

/// Where an item is. Unlike the rest of it, this can be known while the vault is locked.
package struct AppItemPlace: Hashable, Sendable {
    package let id: Int64
    package let collection: Int64

    package init(id: Int64, collection: Int64) {
        self.id = id
        self.collection = collection
    }
}

extension MortiseError {
    package static let tooManySecrets = MortiseError(
        .badInput, "One call gives up to \(Limits.secretsPerCall) secrets, and \(Limits.busBytes >> 20) MiB.")
    package static let noAppItem = MortiseError(
        .notFound, "Apps have no such secret, collection or former version.", remedy: .listAppHistory)
}
