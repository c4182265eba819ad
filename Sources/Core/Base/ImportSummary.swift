/// What an import did, or would do. Each entry of the file counts as added, present or repeated.
public struct ImportSummary: Sendable {
    /// An entry that could not have the name that it asked for.
    public struct Renaming: Sendable {
        /// The entry's line, as it was given to the batch.
        public let line: Int
        /// The name that the record was given instead.
        public let name: String

        package init(line: Int, name: String) {
            self.line = line
            self.name = name
        }
    }

    /// This many of the longest names still fit in one frame.
    package static let listedRenamings = 100

    package var format = ""
    /// Whatever the person should know about how the file was read.
    package var notes: [String] = []
    /// How many records were added.
    public package(set) var added = 0
    /// How many of the added records got another name.
    public package(set) var renamed = 0
    /// How many entries were skipped because the vault had them already.
    public package(set) var present = 0
    /// How many entries were skipped because they equal an earlier entry.
    public package(set) var repeated = 0
    /// The first 100 entries that got another name.
    public package(set) var renamings: [Renaming] = []

    package init() {}
}

extension MortiseError {
    /// Refuses a file. `cause` follows "Line 3 ", and quotes nothing: any part of a misread line may be a secret.
    package init(line: Int, _ cause: String, _ advice: String) {
        self.init(unimportable: "Line \(line) \(cause).", advice)
    }

    package init(unimportable cause: String, _ advice: String) {
        self.init(.badInput, cause + " Nothing was imported.", remedy: .advice(advice))
    }

    package init(importLargerThan limit: Int) {
        self.init(
            unimportable: "The file is too large: one import takes up to \(limit >> 20) MiB.",
            "Split it between records, and import each part.")
    }

    package init(tooManyFieldsAt line: Int) {
        self.init(
            line: line, "starts a record with more than \(Limits.fieldsPerRecord) fields",
            "Split it into several records.")
    }
}
