/// A decrypted field.
package struct Field: Sendable {
    package let name: Name
    package let value: Secret

    package init(name: Name, value: Secret) {
        self.name = name
        self.value = value
    }
}

/// A decrypted record.
package struct PlainRecord: Sendable {
    package var storedName: Name
    /// Sorted by name, with no name twice.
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

    package var name: String { storedName.text }

    /// In order of their names.
    package var fields: [(name: String, value: Secret)] { storedFields.map { ($0.name.text, $0.value) } }

    package var values: [Name: Secret] { storedFields.reduce(into: [:]) { $0[$1.name] = $1.value } }

    /// Whether the record has exactly these fields, which must be sorted by name.
    func has(_ fields: [Field]) -> Bool {
        storedFields.elementsEqual(fields) { $0.name == $1.name && $0.value.matches($1.value) }
    }
}
