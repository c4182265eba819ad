/// A conversation through a PAM host. Each prompt says which kind of factor asks, so that answers can be screened.
package protocol LoginConversation: Conversation {
    /// Is told why a way has failed, and returns whether to offer the next one.
    func shouldGoOn(after failure: MortiseError) -> Bool
}
