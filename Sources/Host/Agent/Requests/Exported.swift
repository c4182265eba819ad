import MortiseCore

extension JSON {
    /// A field's value: text, or base64 where it is not UTF-8.
    init(field value: Secret) { self = value.isUTF8 ? .secret(value) : JSON(["base64": .secret(value.base64)]) }
}

extension PlainRecord {
    /// One line of an export.
    var exported: JSON { JSON(["name": .string(name), "fields": .object(fields.map { ($0, JSON(field: $1)) })]) }
}
