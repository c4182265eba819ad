/// A conversation through a PAM host. Each prompt says which kind of factor asks, so that answers can be screened.
package protocol LoginConversation: Conversation {
    /// Hears why a way has failed, and says whether the next may be offered.
    func shouldGoOn(after failure: MortiseError) -> Bool
}
