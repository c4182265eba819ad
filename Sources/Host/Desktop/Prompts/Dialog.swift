import Glibc
@_spi(System) import MortiseSystem
import MortiseWire

/// Shows one request's prompts and notices through pinentry, until the agent hangs up. It hangs up if the person cancels.
struct Dialog {
    /// A notice that a prompt follows within this time becomes part of that prompt.
    private static let noticeDelay = Duration.milliseconds(100)
    /// How long the reason for a failure stays on the screen.
    private static let failureTime = Duration.seconds(30)

    private let agent: Channel
    private let heading: String
    private let viewer = DesktopViewer()
    private var notices: [String] = []
    private var failure: MortiseError?

    static func show(from agent: Channel, heading: String) {
        try? startDetachedThread {
            var dialog = Dialog(agent: agent, heading: heading)
            do { try dialog.run() } catch {
                let error = MortiseError(error)
                warn(error.message)
                try? agent.send(.decline(error))
                // Hanging up first would mean that the person has cancelled.
                while (try? agent.receive(within: Limits.Wait.client)) != nil {}
            }
        }
    }

    private mutating func run() throws {
        while true {
            if !notices.isEmpty, !agent.socket.isReadable(within: Self.noticeDelay) {
                guard try showNotices() else { return }
            }
            switch try? agent.receive() {
            case .notice(let text): notices.append(text)
            case .link(let address):
                notices.append(address)
                viewer.open(link: address)
            case .drawing(let lines): viewer.open(qrCode: lines)
            case .failure(let error): failure = error
            case .prompt(let prompt, _):
                switch try ask(prompt) {
                case .accepted(let answer): try agent.send(.answer(answer))
                case .cancelled: return
                case .overtaken: continue
                }
            default: return try showFailure()
            }
        }
    }

    /// A request for a touch is a notice. It closes as soon as the agent goes on. Returns false if it is cancelled.
    private mutating func showNotices() throws -> Bool {
        let pinentry = try Pinentry(describing: [heading] + exchange(&notices, with: []))
        try pinentry.set("SETOK", to: "Hide")
        if case .cancelled = try pinentry.show("CONFIRM", until: agent.socket) { return false }
        return true
    }

    private mutating func ask(_ prompt: Prompt) throws -> Pinentry.Outcome {
        // "PIN, or Enter for the password" is too long for the label of a field.
        let label = String(prompt.text.prefix { $0 != "," && $0 != "(" && $0 != "[" })
        let isBrief = !label.isEmpty && label.count <= 32
        let question = isBrief && label == prompt.text ? [] : [prompt.text + ":"]
        let skipping = label == "PIN" ? ["Leave the PIN empty to skip it."] : []
        let pinentry = try Pinentry(describing: [heading] + exchange(&notices, with: []) + question + skipping)
        // An underscore there would mark a shortcut key.
        try pinentry.set(
            "SETPROMPT",
            to: (isBrief ? label : "Answer").split(separator: "_", omittingEmptySubsequences: false).joined(
                separator: "__") + ":")
        if let failure = failure.take() { try pinentry.set("SETERROR", to: failure.message) }
        return try pinentry.show("GETPIN", until: agent.socket)
    }

    private func showFailure() throws {
        guard let failure else { return }
        let advice = failure.code == .wrongSecret ? nil : failure.remedy?.hint
        let pinentry = try Pinentry(describing: [failure.message] + [advice].compactMap(\.self))
        _ = try pinentry.show("MESSAGE", until: nil, deadline: Machine.uptime + Self.failureTime)
    }
}
