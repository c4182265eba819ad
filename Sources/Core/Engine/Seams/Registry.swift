/// The factors that a vault can use.
public struct Registry: Sendable {
    /// The factors, in the order given.
    package let factors: [any Factor]

    /// Finds a kind that is not among them, when it is needed and no sooner. This is how the agent adds plugins.
    package var lookUp: @Sendable (Kind) throws -> (any Factor)? = { _ in nil }

    /// Makes a registry. Throws `badInput` if a kind is not well formed or comes twice.
    public init(_ factors: [any Factor]) throws {
        var seen: Set<Kind> = []
        for kind in factors.map(\.kind) {
            guard kind.isWellFormed else {
                throw MortiseError(.badInput, "The kind \(kind.description.quoted) is not [a-z][a-z0-9-]{0,31}.")
            }
            guard seen.insert(kind).inserted else {
                throw MortiseError(.badInput, "Two factors have the kind \"\(kind)\".")
            }
        }
        self.factors = factors
    }

    package init(builtIn factors: [any Factor], lookUp: @escaping @Sendable (Kind) throws -> (any Factor)?) {
        self.factors = factors
        self.lookUp = lookUp
    }

    package subscript(kind: Kind) -> (any Factor)? { try? require(kind) }

    package func require(_ kind: Kind) throws -> any Factor {
        var found = factors.first { $0.kind == kind }
        // A kind that is not well formed must not become part of a file's name.
        do { found = try found ?? (kind.isWellFormed ? lookUp(kind) : nil) } catch {
            let failure = MortiseError(error, from: kind)
            throw MortiseError(.unavailable, failure.message, remedy: failure.remedy, cause: failure.cause)
        }
        guard let factor = found else {
            throw MortiseError(
                .unavailable, "No factor of the kind \(kind.description.quoted) is installed.", remedy: .listKinds)
        }
        return factor
    }
}
