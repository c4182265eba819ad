/// A conversation that stands before another, and passes on whatever it does not handle itself.
@_spi(System) public protocol ForwardingConversation: Conversation {
    /// The conversation behind this one.
    var host: any Conversation { get }
}

extension ForwardingConversation {
    /// The host's.
    public var isInteractive: Bool { host.isInteractive }

    /// The host's.
    public var isCancelled: Bool { host.isCancelled }

    /// Passes it on.
    public func say(_ text: String) { host.say(text) }

    /// Passes it on.
    public func show(link: String) { host.show(link: link) }

    /// Passes it on.
    public func show(qrCode text: String) { host.show(qrCode: text) }

    /// Passes it on.
    public func handOver(_ secret: Secret, named name: String) throws { try host.handOver(secret, named: name) }
}
