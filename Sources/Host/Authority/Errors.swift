import MortiseCore

extension MortiseError {
    /// Describes any error for the administrator, with a next step that suits this program.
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
