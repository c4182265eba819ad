import MortiseCore
import MortiseTerminal

extension Option {
    fileprivate static let claim = Option("--claim", "VALUE", "What the identity provider calls it; otherwise NAME")
}

extension Command {
    static let groupAdd = Command(
        synopsis: "group add NAME", summary: "Make a group", options: [.claim],
        details: "`policy set --group` gives it policy keys, and `record put --group` shares a record with its members."
    ) { line in
        let name = try Name(ofGroup: line[0])
        let claim = try Name(line[.claim] ?? line[0], as: "claim's value")
        let store = try line.folder.open()
        try store.sql.writing {
            guard try store.addGroup(name, claim: claim.text) else {
                throw MortiseError(.failed, "There is a group \(line[0].quoted) already.", advice: "Run `group list`.")
            }
            try store.auditCommand(.groupAdded, account: name)
        }
        note("Added the group \(line[0].quoted).")
    }

    static let groupRemove = Command(
        synopsis: "group rm NAME", summary: "Remove a group, and take what it shares off its members' devices",
        details: """
            Its items are kept as removed ones are, for the default policy's keepDeleted. To bring one back, run
            `group add`, then `record undo --group`.
            """
    ) { line in
        let name = try Name(ofGroup: line[0])
        let store = try line.folder.open()
        let (members, keys) = try store.sql.writing {
            let found = try store.requireAccount(name)
            let keys = try store.policyKeys(of: found)
            guard try found.items == 0 || store.policy().policy.keepVersions > 0 else {
                throw MortiseError(
                    .refused, "The default policy keeps no former versions, so this would destroy the group's items.",
                    advice: "Remove them first, with `record rm --group` and `doc rm --group`.")
            }
            try store.clearPolicy(of: found)
            let members = try store.removeGroup(store.lockAccount(name)).counting("member")
            try store.auditCommand(.groupRemoved, account: name, members)
            return (members, keys.text)
        }
        note("Removed the group \(line[0].quoted), which had \(members).")
        if keys != "{}" { note("Its policy keys were: \(keys)") }
    }

    static let groupList = Command(synopsis: "group list", summary: "List the groups", options: [.json]) { line in
        let store = try line.folder.open()
        try store.sql.reading {
            let groups = try store.groups()
            guard line.has(.json) else {
                let rows = try groups.map { group in
                    [
                        group.account.name.ownName.text, "\(group.members)", "\(group.account.items)", group.claim,
                        try store.policyKeys(of: group.account).text,
                    ]
                }
                return try show(Table.text([["GROUP", "MEMBERS", "ITEMS", "CLAIM", "POLICY"]] + rows))
            }
            let members = try store.members()
            let list = try groups.map { group in
                JSON([
                    "name": .string(group.account.name.ownName.text),
                    "members": .array((members[group.account.number] ?? []).map { .string($0.text) }),
                    "items": .number(Int(group.account.items)), "claim": .string(group.claim),
                    "policy": try store.policyKeys(of: group.account),
                ])
            }
            try show(JSON(["groups": .array(list)]).text + "\n")
        }
    }

    static let groupJoin = Command(
        synopsis: "group join NAME ACCOUNT", summary: "Add an account to a group",
        details: "It stays a member until `group leave`, whatever the identity provider says."
    ) { line in
        let name = try Name(ofGroup: line[0])
        let store = try line.folder.open()
        let (person, isNew) = try store.changing(line.name(1, as: "account's name"), mayBeNew: true) { person in
            guard try store.join(store.requireAccount(name), person, byClaim: false) else { return (person, false) }
            try store.checkPolicy(groups: store.groupNumbers(of: person))
            try store.auditCommand(.joined, account: person.name, line[0].quoted)
            return (person, true)
        }
        let who = person.name.text.quoted
        note(isNew ? "\(who) has joined. Each device follows at its next check-in." : "\(who) is a member already.")
        try store.warningsOfOldDevices(of: person).forEach(note)
    }

    static let groupLeave = Command(
        synopsis: "group leave NAME ACCOUNT", summary: "Take an account out of a group",
        details:
            "What the group shares leaves each device at its next sync. `user readable` lists what they could read."
    ) { line in
        let name = try Name(ofGroup: line[0])
        let account = try line.name(1, as: "account's name")
        let (wasByClaim, warnings) = try line.folder.evenIfFull { store in
            try store.changing(account) { person in
                let group = try store.requireAccount(name)
                let membership = try store.memberships(of: person).first { $0.account.number == group.number }
                guard try store.leave(group, person) else {
                    throw MortiseError(
                        .notFound, "\(account.text.quoted) is not in \(line[0].quoted).",
                        advice: "`user list` shows each account's groups.")
                }
                try store.auditCommand(.left, account: person.name, line[0].quoted)
                return (membership?.isByClaim == true, try store.warningsOfOldDevices(of: person))
            }
        }
        note("\(account.text.quoted) has left. `user readable` lists what they could read.")
        if wasByClaim { note("Take them out at the identity provider too, or their next sign-in adds them again.") }
        warnings.forEach(note)
    }

    static let userReadable = Command(
        synopsis: "user readable NAME", summary: "List what a person can or could read, to know what to change",
        options: [.json],
        details: """
            It has the account's own items, and those of each group up to when the person left it or was disabled.
            It works after `user rm` too, for shared items. A changed record shows the fields that are still the same.
            """
    ) { line in
        let store = try line.folder.open()
        let name = try line.account
        let items = try store.sql.reading {
            let removed = try store.accounts(.removed).filter { $0.name.ownName.foldedAddress == name.foldedAddress }
            let accounts = try removed + [store.account(meantBy: name)].compactMap(\.self)
            guard !accounts.isEmpty else { throw MortiseError(noAccount: name) }
            if accounts.count > 1 { note("This includes what was shared with a removed account of that name.") }
            return try accounts.flatMap(store.readableItems)
        }
        guard !line.has(.json) else { return try show(JSON(["items": .array(items.map(\.json))]).text + "\n") }
        try show(Table.text([["NAME", "TYPE", "STATE"]] + items.map(\.row)))
    }
}

extension ReadableItem {
    private var type: String { isDocument ? "document" : "record" }

    fileprivate var row: [String] {
        let same = unchangedFields.isEmpty ? "" : ", but not " + unchangedFields.map(\.text).joined(separator: ", ")
        return [name.text, type, state.rawValue + same]
    }

    fileprivate var json: JSON {
        JSON([
            "name": .string(name.text), "type": .string(type), "group": JSON(group?.text),
            "state": .string(state.rawValue),
            "unchangedFields": .array(unchangedFields.map { .string($0.text) }),
        ])
    }
}
