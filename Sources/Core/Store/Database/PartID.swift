/// The ID of a field's or a login's row is made of its record's ID and its position there.
///
/// So a record's rows lie together, a new record's go at the end, and finding them takes no index.
package enum PartID {
    /// Above ``Limits/fieldsPerRecord``.
    static let positions: Int64 = 1024
    /// The IDs that a record can have. One that damage has put outside them has no parts.
    package static let records: Range<Int64> = 0..<(.max / positions)

    /// Negative, and so no row's, for a record that can have no parts.
    static func make(record: Int64, position: Int) -> Int64 {
        records ~= record && 0..<positions ~= Int64(position) ? record * positions + Int64(position) : -1
    }

    /// The lowest and the highest of a record's, for BETWEEN.
    static func bounds(of record: Int64) -> [Database.Value] {
        [.integer(make(record: record, position: 0)), .integer(make(record: record, position: Int(positions) - 1))]
    }

    package static func record(of id: Int64) -> Int64 { id / positions }

    package static func position(of id: Int64) -> Int { Int(id & (positions - 1)) }
}
