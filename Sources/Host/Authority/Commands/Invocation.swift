import MortiseCore
import MortiseTerminal

extension Option {
    static let data = Option("--data", "DIR", "The authority's folder")
    static let database = Option("--database", "URL", "Use this PostgreSQL database; `init` remembers it in DIR")
    static let account = Option("--account", "NAME", "Only those of this account")
}

// The arguments that many commands share.
extension Invocation {
    func name(_ position: Int, as role: String) throws -> Name { try Name(self[position], as: role) }

    /// The account that the first operand names.
    var account: Name { get throws { try name(0, as: "account's name") } }

    /// The account that `--account` names.
    var chosenAccount: Name? { get throws { try self[.account].map { try Name($0, as: "account's name") } } }

    var folder: DataFolder { get throws { try DataFolder(self[.data] ?? "", database: self[.database]) } }
}
