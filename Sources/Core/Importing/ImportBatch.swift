/// Records to add to a vault in one transaction, with ``UnlockedVault/importRecords(_:isDryRun:check:)``.
///
/// A batch is filled before the database is touched, so bad input changes nothing and slow input blocks nobody.
/// Its values are held in memory that is wiped afterwards.
public struct ImportBatch: ~Copyable {
    struct Item {
        let line: Int
        /// Whether its name had to be altered to be valid.
        let isAltered: Bool
        let record: PlainRecord
    }

    /// The field that keeps the original name of a record whose name had to be changed.
    static let originalName = "original name"

    private static let pageBytes = 256 << 10
    /// A page's capacity, with room for a typical record beyond its limit.
    private static let pageRoom = pageBytes + 4096
    /// The rough memory cost of one record in the tables of names, besides the name itself.
    private static let overheadBytes = 128

    /// How many records ask for each name.
    private(set) var claims: [Name: Int] = [:]
    private(set) var count = 0
    private var fullPages: [Secret] = []
    private var page = ByteWriter()
    private var heldBytes = 0
    private let limit: Int

    /// An empty batch, which can hold 512 MiB.
    public init() { self.init(limit: 2 * Limits.importBytes) }

    /// `limit` is in bytes. A batch can be larger than its file, since each record repeats the names of the columns.
    package init(limit: Int) { self.limit = limit }

    var pages: [Secret] { fullPages + [page.written] }

    /// Adds a record called `text`. An invalid name is changed to the nearest valid one, and repeated field names are numbered.
    ///
    /// `line` identifies the record in errors and in the summary. By default it is the record's position, from 1.
    /// Throws `badInput` if the record or the batch is too large.
    public mutating func add(_ text: String, fields: [(name: String, value: Secret)], line: Int? = nil) throws {
        let line = Int(UInt32(clamping: line ?? count + 1))
        let (name, isAltered) = Name.sanitized(text)
        let fields = isAltered && !text.isEmpty ? fields + [(Self.originalName, Secret(copying: text.utf8))] : fields
        try Self.checkSize(of: fields, line: line)
        let start = page.count
        page.u32(line)
        page.flag(isAltered)
        page.bytes(name.bytes)
        page.list(fields) { writer, field in
            writer.bytes(Name.sanitized(field.name).name.bytes)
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
            // A writer that had to grow may hold twice the memory that it uses, so its page is copied.
            let written = page.written
            let fitsExactly = !fullPages.isEmpty && written.count <= Self.pageRoom
            fullPages.append(fitsExactly ? written : written.withExposedBytes { Secret(copying: $0) })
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
    /// A record with all of `fields`. Repeated names are numbered.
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
        var numbering = NameNumbering()
        for field in repeats {
            let free = numbering.next(after: field.name) { values[$0] != nil }
            values[free] = field.value
        }
        self.init(storedName: name, values: values)
    }
}
