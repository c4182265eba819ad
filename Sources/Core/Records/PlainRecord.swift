/// A field in the clear.
struct Field: Sendable {
    let name: Name
    let value: Secret
}

/// A whole record in the clear.
package struct PlainRecord: Sendable {
    let storedName: Name
    /// In order of their names, of which none comes twice.
    let storedFields: [Field]

    package init(storedName: Name, values: [Name: Secret]) {
        self.storedName = storedName
        storedFields = values.map { Field(name: $0, value: $1) }.sorted { $0.name < $1.name }
    }

    /// Nil if two fields have one name.
    init?(storedName: Name, distinct fields: [Field]) {
        let sorted = fields.sorted { $0.name < $1.name }
        guard sorted.indices.dropFirst().allSatisfy({ sorted[$0 - 1].name != sorted[$0].name }) else { return nil }
        (self.storedName, storedFields) = (storedName, sorted)
    }

    private init(_ name: Name, like other: PlainRecord) { (storedName, storedFields) = (name, other.storedFields) }

    package var name: String { storedName.text }

    /// In order of their names.
    package var fields: [(name: String, value: Secret)] { storedFields.map { ($0.name.text, $0.value) } }

    var values: [Name: Secret] { storedFields.reduce(into: [:]) { $0[$1.name] = $1.value } }

    /// Whether it has just these fields, which are in order of their names.
    func has(_ fields: [Field]) -> Bool {
        storedFields.elementsEqual(fields) { $0.name == $1.name && $0.value.matches($1.value) }
    }

    func renamed(_ name: Name) -> PlainRecord { PlainRecord(name, like: self) }
}
