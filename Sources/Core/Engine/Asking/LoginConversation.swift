/// A conversation through a PAM host.
package protocol LoginConversation: Conversation {
    /// Is told why a way has failed, and returns whether to offer the next one.
    func shouldGoOn(after failure: MortiseError) -> Bool
}
