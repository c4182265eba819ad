import MortiseBase

/// A warning about an entry, for the import's report.
enum ImportWarning: CaseIterable {
    case unfilled
    case reference
    case pattern
    case decodedEntities
    case keptEntities
    case reservedName
    case titleOnly
    case noteOrLabel

    /// Counts the entries that have each warning.
    struct Tally {
        private var found: [ImportWarning: (count: Int, firstName: String)] = [:]

        var notes: [String] {
            ImportWarning.allCases.compactMap { warning in
                found[warning].map {
                    "In \($0.count.counting("record")), first \($0.firstName.inert.quoted), \(warning.explanation)"
                }
            }
        }

        mutating func add(_ entry: Entry) {
            for warning in entry.warnings { found[warning, default: (0, entry.name)].count += 1 }
        }
    }

    private var explanation: String {
        switch self {
        case .unfilled:
            "an address that the other manager does not fill, such as that of a deleted or archived entry, "
                + "is the field \(Entry.unfilledAddress.quoted). `fill` does not offer it."
        case .reference:
            "a value is only a reference to another entry or field. Such a username, password or one-time key is kept "
                + "as a field like \"unresolved password\". Store the real value with `mortise put`."
        case .pattern:
            "an address is a regular expression. `fill` applies it only on the sites that it spells out."
        case .decodedEntities:
            "the HTML entities &amp; &lt; and &gt; were decoded, as LastPass's export page needs. "
                + "A password that had one is also kept as the field \"password as exported\"."
        case .keptEntities:
            "text like the HTML entity &amp; was left as it is, since other values in the file are not escaped."
        case .reservedName:
            "the name starts with mortise/, which is for Mortise's own records, so it is under imported/."
        case .titleOnly:
            "the row has only a title. Check that it is no heading."
        case .noteOrLabel:
            "the row's last text is kept as the field \"notes\", though it may be only the label of an empty field."
        }
    }
}
