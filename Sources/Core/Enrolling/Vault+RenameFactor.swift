extension Vault {
    /// Gives a new label to the one enrolment that `name` gives by ID, label or kind. The vault must be unlocked.
    @discardableResult
    public func renameFactor(_ name: String, to label: String) throws -> FactorStatus {
        let label = try Name(label, as: "label", limit: Limits.labelBytes).text
        return try withKeys(of: unlocked().lease) { storage, keys in
            var enrollment = try storage.header.enrollment(named: name)
            enrollment.label = label
            var header = storage.header
            header.update(enrollment.id) { $0.label = label }
            try storage.commit(header.resealed(under: keys))
            return status(of: enrollment, in: storage.header)
        }
    }
}
