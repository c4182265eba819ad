import MortiseSystem
import MortiseWire

/// Makes requests of the agent, which it finds anew each time. It answers no prompt.
struct AgentClient {
    var mayStart = true

    func send(_ request: Request) throws -> Channel {
        var link = try AgentLink()
        link.mayStart = mayStart
        return try link.send(request)
    }

    /// Returns the request's output or, if it has none, its result.
    @discardableResult
    func call(_ request: Request, input: Secret? = nil) throws -> Secret { try leave(request, input: input).result }

    /// Like ``call(_:input:)``, for a request after which the agent keeps the connection.
    func leave(_ request: Request, input: Secret? = nil) throws -> (result: Secret, channel: Channel) {
        let channel = try send(request)
        var input = input ?? Secret(copying: [])
        var output = ByteWriter()
        while true {
            // Apps give up after 25 seconds, and must hear before then that the vault is not to be had.
            switch try? channel.receive(within: Limits.Wait.agent) {
            case .done(let result): return (output.count > 0 ? output.written : result, channel)
            case .data(let part): output.append(part)
            case .pull: try channel.send(.answer(input.removeChunk()), within: Limits.Wait.agent)
            case .notice: continue
            case .failure(let error): throw error
            default:
                throw MortiseError(.unavailable, "Mortise's agent does not answer.", advice: "Run `mortise status`.")
            }
        }
    }
}
