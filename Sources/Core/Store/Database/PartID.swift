/// The ID of a field's or a login's row is made of its record's ID and its position there.
///
/// So a record's rows are adjacent, a new record's rows go at the end, and no index is needed to find them.
package enum PartID {
    /// The positions that each record has room for: more than ``Limits/fieldsPerRecord``.
    static let positions: Int64 = 1024
    /// The valid record IDs. A record whose ID is damaged and outside this range has no parts.
    package static let records: Range<Int64> = 0..<(.max / positions)

    /// Returns -1, which matches no row, if the record or the position is out of range.
    static func make(record: Int64, position: Int) -> Int64 {
        records ~= record && 0..<positions ~= Int64(position) ? record * positions + Int64(position) : -1
    }

    /// The lowest and highest part ID of a record, for BETWEEN.
    static func bounds(of record: Int64) -> [Database.Value] {
        [.integer(make(record: record, position: 0)), .integer(make(record: record, position: Int(positions) - 1))]
    }

    package static func record(of id: Int64) -> Int64 { id / positions }

    package static func position(of id: Int64) -> Int { Int(id & (positions - 1)) }
}
