import MortiseBase
import MortiseWire

extension Request {
    /// The same request with the contents of a policy file, if one is named.
    func with(policyAt path: String?) throws -> Request {
        guard let path else { return self }
        let file = try openInput(path)
        var request = self
        // One byte over the limit, so that the agent refuses a file that is too large.
        do { request.add(.policy, try file.read(upTo: Limits.policyFileBytes + 1)) } catch {
            throw MortiseError(unreadable: error)
        }
        return request
    }
}
