extension Header {
    /// Where the policy has several main ways to choose from, takes the one with the kinds that `options` name.
    mutating func chooseMainWay(suiting options: [String: String], from registry: Registry) throws {
        let named = policy.namedKinds.filter { kind in options.keys.contains { $0.hasPrefix("\(kind).") } }
        guard !named.allSatisfy(mainWay.holds) else { return }
        mainWay = try policy.mainWay(among: usable.map(\.kind) + named) { try registry.require($0).strength }
    }

    /// Sorts the options that were given for the main way by kind.
    ///
    /// A key such as `tang.url` is for that kind alone. Any other is for each kind of the main way but the baseline.
    package func mainWayOptions(_ given: [String: String]) throws -> [Kind: [String: String]] {
        let kinds = mainWay.kinds.filter { $0 != policy.baseline }
        guard given.isEmpty || !kinds.isEmpty else {
            throw MortiseError(
                .badInput, "The main way is \"\(mainWay)\", which takes no options.",
                remedy: .advice("Leave them out here, and give them when you enrol the factor that they are for."))
        }
        var options: [Kind: [String: String]] = [:]
        for (key, value) in given.sorted(by: <) {
            let named = kinds.first { key.hasPrefix("\($0).") }
            let name = named.map { String(key.dropFirst($0.description.count + 1)) } ?? key
            for kind in named.map({ [$0] }) ?? kinds { options[kind, default: [:]][name] = value }
        }
        return options
    }

    /// Has the policy fix the given values in place of its own, such as a path that the new machine lacks.
    ///
    /// Returns a sentence for each that changed.
    @discardableResult
    package mutating func overrideFixedOptions(with given: [String: String]) throws -> [String] {
        var changes: [String] = []
        for (kind, options) in try mainWayOptions(given) {
            for (key, value) in options where policy.factorOptions[kind]?[key] ?? value != value {
                policy.factorOptions[kind]?[key] = value
                changes.append("The policy will require \(key)=\(value) for \"\(kind)\", in place of its old value.")
            }
        }
        return changes.sorted()
    }
}

extension [String: String] {
    /// The options for one of several enrolments of a kind, counted from 1. A key such as `2.url` is for that one alone.
    func forEnrollment(number: Int) -> [String: String] {
        let numbered = keys.filter { $0.first?.isNumber == true && $0.dropFirst().hasPrefix(".") }
        var options = filter { !numbered.contains($0.key) }
        for key in numbered where key.hasPrefix("\(number).") { options[String(key.dropFirst(2))] = self[key] }
        return options
    }
}
