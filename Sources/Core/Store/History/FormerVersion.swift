/// What a record or a document was before one of its changes. It holds none of the values.
public struct FormerVersion: Equatable, Sendable {
    /// What ended a version. Later releases may add cases.
    @nonexhaustive
    public enum Change: String, Sendable {
        /// Something else was stored under its name.
        case replaced
        /// Its name was removed.
        case removed
    }

    /// Its place in the history: 1 is the version before the last change.
    public let number: Int
    /// When it was replaced or removed, in seconds since 1970.
    public let time: Int64
    /// Whether it was replaced or removed.
    public let change: Change
    /// The names of a record's fields. Empty for a document.
    public let fields: [String]
    /// A document's length in bytes. 0 for a record.
    public let size: Int

    init(_ entry: HistoryTable.Entry, number: Int, fields: [Name] = [], size: Int = 0) {
        self.number = number
        time = entry.time
        change = entry.ending == .replaced ? .replaced : .removed
        self.fields = fields.map(\.text)
        self.size = size
    }
}

extension [HistoryTable.Entry] {
    /// The version with this number, of the record or document (`noun`) whose versions these are.
    package func version(_ number: Int, of noun: String, named name: Name) throws -> HistoryTable.Entry {
        guard number > 0 else {
            throw MortiseError(
                .badInput, "Former versions are numbered from 1, which is the newest.",
                remedy: .advice("Give a number of 1 or more."))
        }
        guard number <= count else {
            let kept = isEmpty ? "no former version" : "only \(count.counting("former version"))"
            throw MortiseError(.notFound, "The \(noun) \(name.text.quoted) has \(kept).", remedy: .listVersions)
        }
        return self[number - 1]
    }
}
