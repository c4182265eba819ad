import MortiseCore

// Reading an identity provider's JSON.
extension JSON {
    /// Nil unless it is an object in UTF-8, with no key twice.
    init?(object bytes: UnsafeRawBufferPointer) {
        guard Secret(copying: bytes).isUTF8, let json = try? JSON(parsing: bytes), case .object = json,
            json.isUnambiguous
        else { return nil }
        self = json
    }

    /// Some providers put their numbers in quotation marks.
    var asNumber: Int? {
        let limit = 1_000_000_000_000_000
        return switch self {
        case .number(let number): min(max(number, -limit), limit)
        case .otherNumber(let word): Double(word).map { Int(min(max($0, -Double(limit)), Double(limit))) }
        default: asText.flatMap { Int($0) }
        }
    }

    /// A single value counts as a list of one.
    var asList: [JSON] { if case .array(let items) = self { items } else { [self] } }

    /// Whether no key repeats and no string has a NUL. Other parsers might read those differently.
    private var isUnambiguous: Bool {
        switch self {
        case .array(let items): items.allSatisfy(\.isUnambiguous)
        case .object(let members): Set(members.map(\.0)).count == members.count && members.allSatisfy(\.1.isUnambiguous)
        case .secret(let text): text.withExposedBytes { !$0.contains(0) }
        default: true
        }
    }
}
