import MortiseCore

extension MortiseError {
    init(_ code: Code, _ message: String, advice: String) { self.init(code, message, remedy: .advice(advice)) }

    /// What the administrator is told of any error, with a next step that suits this program.
    init(forAdministrator error: any Error) {
        if let failure = error as? DatabaseFailure {
            self.init(.unavailable, "The database failed: \(failure.cause)", advice: failure.advice)
            return
        }
        let error = MortiseError(error)
        let fallback =
            switch (error.remedy, error.code) {
            case (.mendPolicy, _): "Correct the file. `mortise-authority help policy set` lists its keys."
            case (.freeSpace, _), (_, .cancelled): error.hint
            default: "Mend that, then run the command again."
            }
        self.init(error.code, error.message, advice: error.advice ?? fallback)
    }
}
