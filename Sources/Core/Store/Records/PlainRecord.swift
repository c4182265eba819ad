/// A field in the clear.
package struct Field: Sendable {
    package let name: Name
    package let value: Secret

    package init(name: Name, value: Secret) {
        self.name = name
        self.value = value
    }
}

/// A whole record in the clear.
package struct PlainRecord: Sendable {
    package let storedName: Name
    /// In order of their names, of which none comes twice.
    package let storedFields: [Field]

    package init(storedName: Name, values: [Name: Secret]) {
        self.storedName = storedName
        storedFields = values.map { Field(name: $0, value: $1) }.sorted { $0.name < $1.name }
    }

    /// Nil if two fields have one name.
    package init?(storedName: Name, distinct fields: [Field]) {
        let sorted = fields.sorted { $0.name < $1.name }
        guard sorted.indices.dropFirst().allSatisfy({ sorted[$0 - 1].name != sorted[$0].name }) else { return nil }
        self.storedName = storedName
        storedFields = sorted
    }

    private init(_ name: Name, like other: PlainRecord) {
        storedName = name
        storedFields = other.storedFields
    }

    package var name: String { storedName.text }

    /// In order of their names.
    package var fields: [(name: String, value: Secret)] { storedFields.map { ($0.name.text, $0.value) } }

    package var values: [Name: Secret] { storedFields.reduce(into: [:]) { $0[$1.name] = $1.value } }

    /// Whether it has just these fields, which are in order of their names.
    func has(_ fields: [Field]) -> Bool {
        storedFields.elementsEqual(fields) { $0.name == $1.name && $0.value.matches($1.value) }
    }

    package func renamed(_ name: Name) -> PlainRecord { PlainRecord(name, like: self) }
}
