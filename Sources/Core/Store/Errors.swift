extension MortiseError {
    /// A commit failed, and so did rolling it back.
    init(inDoubtAfter failure: MortiseError) {
        self.init(
            failure.code,
            "The disk \(failure.cause == .diskFull ? "is full" : "failed"), and the change was not saved for certain. "
                + "It may yet show after a restart.", remedy: failure.remedy, cause: .commitInDoubt)
    }

    /// `cause` completes "… is damaged: …".
    init(damagedDocument name: Name, _ cause: String) {
        self.init(
            .damaged, "The document \(name.text.quoted) is damaged: \(cause).", remedy: .mendDocuments,
            cause: .documentDamaged)
    }

    init(renamingOnto name: Name, _ noun: String) {
        self.init(
            .failed, "There is a \(noun) named \(name.text.quoted) already. Nothing was renamed.",
            remedy: .advice("Choose another name, or remove that \(noun) first."))
    }

    /// Joins several reports of damage, with the first one's remedy. Nil if all are nil.
    init?(joining errors: [MortiseError?]) {
        let errors = errors.compactMap(\.self)
        guard let first = errors.first else { return nil }
        self.init(.damaged, errors.map(\.message).joined(separator: " "), remedy: first.remedy)
    }

    /// Nil if nothing is damaged. `outcome` completes "… damaged and …".
    package init?(damaged noun: String, _ names: [Name], andUnnamed unnamed: Int, _ outcome: String, remedy: Remedy) {
        let count = names.count + unnamed
        guard count > 0 else { return nil }
        let shown = names.prefix(10).map(\.shown)
        let rest = shown.isEmpty || count == shown.count ? [] : ["\(count - shown.count) more"]
        let list = shown.isEmpty ? "" : ": " + (shown + rest).joined(separator: ", ")
        self.init(
            .damaged, "\(count.counting("\(noun) is", plural: "\(noun)s are")) damaged and \(outcome)\(list).",
            remedy: remedy)
    }
}
