import MortiseEngine
import MortiseHTTP
@_spi(System) import MortiseSystem
import Synchronization

/// One request to a Tang server, on a thread of its own. So two can run at once, and a name lookup that hangs is left behind.
final class TangRequest: Sendable {
    /// With the start of the plugin, a server that is down is known to be so within two seconds.
    private static let patience = Duration.milliseconds(1500)
    private static let answerBytes = 64 << 10

    private let url: String
    private let namesKey: Bool
    private let deadline = Machine.uptime + TangRequest.patience
    private let finished: WakeupSignal
    private let outcome = Mutex<Result<WebClient.Response, any Error>?>(nil)

    /// Starts a POST of `body`, or without one a GET.
    init(to url: String, path: String, body: [UInt8]? = nil) throws {
        self.url = url
        namesKey = path != "/adv"
        finished = try WakeupSignal()
        let address: WebAddress
        do { address = try WebAddress(url, as: "Tang server's address", allowingPlain: true).appending(path) } catch {
            throw FactorError(.badInput, MortiseError(error).message, advice: "Give one like http://tang.example.com.")
        }
        try startDetachedThread { [self] in
            let result = Result {
                try WebClient().send(
                    body.map { ("application/jwk+json", Secret(copying: $0)) }, to: address, limit: Self.answerBytes,
                    timeout: Self.patience, deadline: Self.patience)
            }
            outcome.withLock { $0 = result }
            finished.ring()
        }
    }

    /// The body of a successful answer. A server that lacks the key is `absent` too: it may be another network's.
    func answer() throws(FactorError) -> Secret {
        while outcome.withLock({ $0 == nil }), case let left = deadline - Machine.uptime, left > .zero {
            finished.wait(upTo: left)
        }
        switch outcome.withLock({ $0 }) {
        case .success(let response) where response.status == 200: return response.body
        case .success(let response) where response.status == 404 && namesKey:
            throw FactorError(
                .absent, "The server at \(url) does not have the key that was asked for.",
                advice: "If its keys were deleted, unlock another way, and enrol it again.")
        case .success(let response): throw unreachable("it answers with status \(response.status)")
        case .failure(let error as WebClient.Failure): throw unreachable(error.cause)
        case .failure(let error): throw FactorError(.broken, MortiseError(error).message)
        case nil: throw unreachable("it does not answer")
        }
    }

    func advertisement() throws(FactorError) -> Advertisement {
        guard let advertisement = Advertisement(try answer()) else { throw unreachable("something else answers there") }
        return advertisement
    }

    private func unreachable(_ cause: String) -> FactorError {
        FactorError(
            .absent, "The Tang server at \(url) cannot be reached: \(cause).",
            advice: "Check the network and the address.")
    }
}
