/// Who is to give a proof, and by which way.
///
/// A proof is a way that holds the baseline, or the recovery key. It is given anew for each change, even while the
/// vault is unlocked, and it leaves the lock state as it was.
public struct Proof {
    package let way: String?
    package let conversation: any Conversation

    /// Names the way as ``Vault/unlock(with:asking:)`` does. Without one, it is the main way.
    public init(with way: String? = nil, asking conversation: any Conversation) {
        self.way = way
        self.conversation = conversation
    }
}
