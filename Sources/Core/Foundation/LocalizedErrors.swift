// Apps get this module with the engine. The link is weak, so an app that does not use Foundation does not load it.
@_weakLinked import FoundationEssentials
import MortiseEngine

extension MortiseError: LocalizedError {
    /// The message, so that `localizedDescription` gives it.
    public var errorDescription: String? { message }

    /// The advice, if there is any.
    public var recoverySuggestion: String? { advice }
}

extension FactorError: LocalizedError {
    /// The message, so that `localizedDescription` gives it.
    public var errorDescription: String? { message }
}
