// Listing records and documents. Names are stored encrypted, so every call decrypts and sorts all of them.
extension UnlockedVault {
    /// The record names that start with `prefix`, in the order of their bytes. Throws `damaged` if any cannot be read.
    public func names(startingWith prefix: String = "") throws -> [String] {
        let (names, damage) = try listing(startingWith: prefix)
        if let damage { throw damage }
        return names
    }

    /// One page of ``names(startingWith:)``: up to `limit` names that sort after `last`, the last name of the previous page.
    ///
    /// A page with fewer than `limit` names is the last. Writes between pages never make another name repeat or go missing.
    public func names(startingWith prefix: String = "", after last: String? = nil, limit: Int) throws -> [String] {
        try names(startingWith: prefix).page(after: last, limit: limit, name: \.self)
    }

    /// The documents whose names start with `prefix`, sorted by name. Throws `damaged` if any entry cannot be read.
    public func documents(startingWith prefix: String = "") throws -> [Document.Entry] {
        let (entries, damage) = try documentListing(startingWith: prefix)
        if let damage { throw damage }
        return entries
    }

    /// One page of ``documents(startingWith:)``. Pages work as in ``names(startingWith:after:limit:)``.
    public func documents(startingWith prefix: String = "", after last: String? = nil, limit: Int) throws
        -> [Document.Entry]
    {
        try documents(startingWith: prefix).page(after: last, limit: limit, name: \.name)
    }

    /// The readable record names, and an error if there are others.
    package func listing(startingWith prefix: String) throws -> (names: [String], damage: MortiseError?) {
        let prefix = Name(normalizing: prefix).bytes
        let (names, unreadable) = try reading { try $0.names() }
        let damage = DamageReport(unnamedRecords: unreadable).error("cannot be listed")
        return (names.filter { $0.bytes.starts(with: prefix) }.map(\.text), damage)
    }

    /// The readable documents' entries, and an error if there are others.
    package func documentListing(startingWith prefix: String) throws -> ([Document.Entry], damage: MortiseError?) {
        let prefix = Name(normalizing: prefix).bytes
        let (sound, damage) = try reading { try $0.catalog.entries() }
        let entries = sound.filter { $0.name.bytes.starts(with: prefix) }
        return (entries.map { Document.Entry(name: $0.name.text, size: $0.size) }, damage.error("cannot be listed"))
    }
}

extension Array {
    fileprivate func page(after last: String?, limit: Int, name: (Element) -> String) throws -> [Element] {
        guard limit > 0 else { throw MortiseError(.badInput, "A page's limit is 1 or more.") }
        // Compared as bytes, as the list is sorted. Swift orders strings differently.
        let start = Name(normalizing: last ?? "").bytes
        return Array(drop { !start.lexicographicallyPrecedes(name($0).utf8) }.prefix(limit))
    }
}
