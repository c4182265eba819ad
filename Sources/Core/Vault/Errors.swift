/// The failures that more than one operation reports.
extension MortiseError {
    package static let noVault = MortiseError(.unenrolled, "There is no vault.")

    package static let locked = MortiseError(.inputNeeded, "The vault is locked.", remedy: .unlock)

    package static let overtakenByLock = MortiseError(.cancelled, "The vault was locked meanwhile.", remedy: .retry)

    static let beingMoved = MortiseError(.unavailable, "The vault is being moved to another agent.", remedy: .retry)

    package static let leavingHardware = MortiseError(
        .unavailable, "The vault was bound to a TPM, and there is none here to bind it to.", remedy: .agreeToSoftware)

    static let changedMeanwhile = MortiseError(
        .failed, "The vault's keys or factors were changed meanwhile, so this change was not made.", remedy: .retry)

    /// A commit failed, and could not be taken back either.
    init(inDoubtAfter cause: MortiseError) {
        self.init(
            cause.code,
            "The disk \(cause == Database.diskFull ? "is full" : "failed"), and the change was not saved for certain. "
                + "It may yet show after a restart.", remedy: cause.remedy)
    }

    init(newerFormat version: Int, of thing: String, readingUpTo latest: Int) {
        self.init(
            .unavailable,
            "The \(thing) has format \(version), from a newer Mortise; this one reads format \(latest). "
                + "It was left as it is.", remedy: .upgrade)
    }

    /// Nil if nothing is damaged. `outcome` completes "… damaged and …".
    init?(damagedRecords names: [Name], andUnnamed unnamed: Int = 0, _ outcome: String) {
        self.init(damaged: "record", names, andUnnamed: unnamed, outcome, remedy: .mendRecords)
    }

    init?(damaged noun: String, _ names: [Name], andUnnamed unnamed: Int, _ outcome: String, remedy: Remedy) {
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
