extension MortiseError {
    /// A commit failed, and could not be taken back either.
    init(inDoubtAfter failure: MortiseError) {
        self.init(
            failure.code,
            "The disk \(failure.cause == .diskFull ? "is full" : "failed"), and the change was not saved for certain. "
                + "It may yet show after a restart.", remedy: failure.remedy, cause: .commitInDoubt)
    }

    /// Nil if nothing is damaged. `outcome` completes "… damaged and …".
    init?(damagedRecords names: [Name], andUnnamed unnamed: Int = 0, _ outcome: String) {
        self.init(damaged: "record", names, andUnnamed: unnamed, outcome, remedy: .mendRecords)
    }

    package init?(damaged noun: String, _ names: [Name], andUnnamed unnamed: Int, _ outcome: String, remedy: Remedy) {
        let count = names.count + unnamed
        guard count > 0 else { return nil }
        let shown = names.prefix(10).map(\.text.quoted)
        let rest = shown.isEmpty || count == shown.count ? [] : ["\(count - shown.count) more"]
        let list = shown.isEmpty ? "" : ": " + (shown + rest).joined(separator: ", ")
        self.init(
            .damaged, "\(count.counting("\(noun) is", plural: "\(noun)s are")) damaged and \(outcome)\(list).",
            remedy: remedy)
    }
}
