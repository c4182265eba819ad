import MortiseCore
import MortiseTerminal

extension Option {
    fileprivate static let since = Option("--since", "TIME", "Only those from then on: 7d, a date, or RFC 3339")
    fileprivate static let before = Option("--before", "TIME", "Those from before then: 365d, a date, or RFC 3339")
}

extension Command {
    static let log = Command(
        synopsis: "log", summary: "Print the audit log, oldest first", options: [.account, .since, .json],
        details: "It has sign-ins, enrolments, revocations, these commands' changes, and writes and syncs of data."
    ) { line in
        let since = try line.time(of: .since) ?? .zero
        let store = try line.folder.open()
        let known = try line.chosenAccount.flatMap(store.account(meantBy:))
        // The log also has removed accounts, and names under which someone failed to sign in.
        let account = try known?.name ?? line.chosenAccount
        if known == nil, let account, try store.auditEntries(after: 0, of: account, since: .zero).isEmpty {
            throw MortiseError(noAccount: account)
        }
        let isJSON = line.has(.json)
        var after: Int64?
        while case let entries = try store.auditEntries(after: after ?? 0, of: account, since: since),
            let last = entries.last
        {
            let start = !isJSON ? "" : after == nil ? "{\"events\": [\n" : ",\n"
            try show(start + entries.map { isJSON ? $0.json.text : $0.line }.joined(separator: isJSON ? ",\n" : ""))
            after = last.number
        }
        if isJSON { try show(after == nil ? "{\"events\": []}\n" : "\n]}\n") }
    }

    static let logTrim = Command(
        synopsis: "log trim", summary: "Delete the audit log's older entries", options: [.before],
        surplusAdvice: "Give the time after --before.",
        details: "That cannot be undone, so save them first with `log --json`. The log records that it was trimmed."
    ) { line in
        guard let given = try line.time(of: .before) else {
            throw MortiseError(.badInput, "--before is missing.", advice: "Give a time, such as `--before 365d`.")
        }
        let store = try line.folder.open()
        if given > Machine.wallTime { try confirmAtTerminal("That time is in the future. Delete the whole log?") }
        let before = min(given, Machine.wallTime)
        // Written first, so that a trim that is killed half-way has left its trace.
        try store.sql.writing { try store.auditCommand(.logTrimmed, account: nil, "before \(before.timestamp)") }
        note("Deleted \(try store.trimAudit(before: before).counting("entry", plural: "entries")).")
    }
}

extension AuditEntry {
    fileprivate var line: String {
        let parts = [("account", account), ("device", device), ("from", address)].filter { !$1.isEmpty }
        let text = ([time.timestamp, event] + parts.map { "\($0)=\(JSON.string($1).text)" } + [detail])
        return text.filter { !$0.isEmpty }.joined(separator: "  ").inert + "\n"
    }

    fileprivate var json: JSON {
        let parts = [("account", account), ("device", device), ("address", address), ("detail", detail)]
        return .object(
            [("time", .string(time.timestamp)), ("event", .string(event))]
                + parts.map { ($0, JSON($1.isEmpty ? nil : $1)) })
    }
}
