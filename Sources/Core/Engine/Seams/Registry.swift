/// Finds factors as they are needed, as a folder of plugins does.
public protocol FactorSource: Sendable {
    /// Whether there is a factor of this kind, working or not. It must be quick, and start nothing.
    func has(_ kind: Kind) -> Bool

    /// The factor of this kind, or nil if there is none. Throws if it is there but cannot be used.
    func factor(of kind: Kind) throws -> (any Factor)?
}

/// The factors that a vault can use.
public struct Registry: Sendable {
    /// The factors, in the order given.
    package let factors: [any Factor]

    private var sources: [any FactorSource] = []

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

    package init(builtIn factors: [any Factor]) { self.factors = factors }

    /// This registry, which turns to `source` for any kind that it lacks.
    public func adding(_ source: any FactorSource) -> Registry {
        var registry = self
        registry.sources.append(source)
        return registry
    }

    /// Whether the kind is installed. It starts no plugin.
    func has(_ kind: Kind) -> Bool { factors.contains { $0.kind == kind } || source(of: kind) != nil }

    private func source(of kind: Kind) -> (any FactorSource)? {
        // A kind that is not well formed must not become part of a file's name.
        kind.isWellFormed ? sources.first { $0.has(kind) } : nil
    }

    package subscript(kind: Kind) -> (any Factor)? { try? require(kind) }

    package func require(_ kind: Kind) throws -> any Factor {
        var found = factors.first { $0.kind == kind }
        do { found = try found ?? source(of: kind)?.factor(of: kind) } catch {
            let failure = MortiseError(error, from: kind)
            throw MortiseError(.unavailable, failure.message, remedy: failure.remedy, cause: failure.cause)
        }
        guard let factor = found else { throw MortiseError(notInstalled: kind) }
        return factor
    }
}

extension MortiseError {
    init(notInstalled kind: Kind) {
        self.init(.unavailable, "No factor of the kind \(kind.description.quoted) is installed.", remedy: .listKinds)
    }
}
