/// Records on their way into a vault: checked, validly named, and packed into wiped memory.
///
/// It is filled before the database is touched, so a bad file changes nothing and a slow one holds nobody up.
package struct ImportBatch: ~Copyable {
    struct Item {
        let line: Int
        /// Whether its name had to be altered to be valid.
        let isAltered: Bool
        let record: PlainRecord
    }

    /// The field that keeps a name which could not be used whole.
    static let originalName = "original name"

    private static let pageBytes = 256 << 10
    /// Enough for a page to take the record that fills it, unless that is a large one.
    private static let pageRoom = pageBytes + 4096
    /// About what the tables of names take for one record, besides its name.
    private static let overheadBytes = 128

    /// How many records ask for each name.
    private(set) var claims: [Name: Int] = [:]
    private(set) var count = 0
    private var fullPages: [Secret] = []
    private var page = ByteWriter()
    private var heldBytes = 0
    private let limit: Int

    /// `limit` is in bytes. Rows can grow as they are read, since each repeats the names of its columns.
    package init(limit: Int) { self.limit = limit }

    var pages: [Secret] { fullPages + [page.written] }

    /// Takes a record. Of several fields with one name, the first keeps it and the others are numbered.
    package mutating func add(_ text: String, fields: [(name: String, value: Secret)], line: Int) throws {
        let (name, isAltered) = Name.fitting(text)
        let fields = isAltered && !text.isEmpty ? fields + [(Self.originalName, Secret(copying: text.utf8))] : fields
        try Self.checkSize(of: fields, line: line)
        let start = page.count
        page.u32(line)
        page.flag(isAltered)
        page.bytes(name.bytes)
        page.list(fields) { writer, field in
            writer.bytes(Name.fitting(field.name).name.bytes)
            writer.secret(field.value)
        }
        claims[name, default: 0] += 1
        count += 1
        heldBytes += page.count - start + name.bytes.count + Self.overheadBytes
        guard heldBytes <= limit else {
            throw MortiseError(
                line: line, "takes the records past the \(limit >> 20) MiB of memory that one import may have",
                "Split the file before that line, and import each part.")
        }
        if page.count >= Self.pageBytes {
            // A writer that has had to grow has up to twice the memory that it uses.
            let written = page.written
            let isSnug = !fullPages.isEmpty && written.count <= Self.pageRoom
            fullPages.append(isSnug ? written : written.withExposedBytes { Secret(copying: $0) })
            page = ByteWriter(capacity: Self.pageRoom)
        }
    }

    static func forEachItem(in page: Secret, _ visit: (Item) throws -> Void) throws {
        var reader = ByteReader(page)
        while reader.remaining > 0 {
            let line = try reader.u32()
            let isAltered = try reader.flag()
            let name = Name(stored: try reader.bytes())
            let fields = try reader.list { Field(name: Name(stored: try $0.bytes()), value: try $0.secret()) }
            try visit(Item(line: line, isAltered: isAltered, record: PlainRecord(named: name, numbering: fields)))
        }
    }

    private static func checkSize(of fields: [(name: String, value: Secret)], line: Int) throws {
        guard fields.count <= Limits.fieldsPerRecord else { throw MortiseError(tooManyFieldsAt: line) }
        guard fields.allSatisfy({ $0.value.count <= Limits.fieldBytes }) else {
            throw MortiseError(
                line: line, "starts a record with a value of more than \(Limits.fieldBytes >> 20) MiB",
                "Take that value out, and store it as a document.")
        }
        guard fields.reduce(0, { $0 + $1.value.count }) <= Limits.recordBytes else {
            throw MortiseError(
                line: line, "starts a record of more than \(Limits.recordBytes >> 20) MiB",
                "Split it into several records.")
        }
    }
}

extension PlainRecord {
    /// A record with every one of `fields`, though their names may repeat.
    init(named name: Name, numbering fields: [Field]) {
        if let record = PlainRecord(storedName: name, distinct: fields) {
            self = record
            return
        }
        var values = [Name: Secret](minimumCapacity: fields.count)
        var repeats: [Field] = []
        for field in fields {
            guard let first = values.updateValue(field.value, forKey: field.name) else { continue }
            values[field.name] = first
            repeats.append(field)
        }
        var numbering = Numbering()
        for field in repeats {
            let free = numbering.next(after: field.name) { values[$0] != nil }
            values[free] = field.value
        }
        self.init(storedName: name, values: values)
    }
}
