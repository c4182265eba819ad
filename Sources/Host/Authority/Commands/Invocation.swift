import MortiseCore
import MortiseTerminal

extension Option {
    static let data = Option("--data", "DIR", "The authority's folder")
    static let database = Option("--database", "URL", "Use this PostgreSQL database; `init` remembers it in DIR")
    static let account = Option("--account", "NAME", "Only those of this account")
    static let group = Option("--group", "NAME", "Those of this group, in place of an account's")
}

// The arguments that many commands share.
extension Invocation {
    func name(_ position: Int, as role: String) throws -> Name { try Name(self[position], as: role) }

    /// The account that the first operand names, or the group that `--group` names in its place.
    var account: Name { get throws { try chosenGroup ?? name(0, as: "account's name") } }

    var chosenGroup: Name? { get throws { try self[.group].map(Name.init(ofGroup:)) } }

    func time(of option: Option) throws -> Duration? {
        try self[option].map { text in
            guard let time = Duration(moment: text, now: Machine.wallTime) else {
                throw MortiseError(
                    .badInput, "\(option.name) takes a time, not \(text.quoted).",
                    advice: "Give one like 7d, 2027-01-31 or 2027-01-31T09:00:00Z.")
            }
            return time
        }
    }

    /// The account that `--account` names.
    var chosenAccount: Name? { get throws { try self[.account].map { try Name($0, as: "account's name") } } }

    var folder: DataFolder { get throws { try DataFolder(self[.data] ?? "", database: self[.database]) } }
}
