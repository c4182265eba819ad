import MortiseEngine

/// A key file on a USB stick. Each enrolment writes a new one, and emptying it gives it up for good.
public struct Stick: Factor {
    /// `stick`.
    public let kind: Kind = "stick"
    /// Strong, since the key is 32 random bytes.
    public let strength = Strength.strong
    /// Any program can read the stick while it is in, so it must never log anyone in.
    public let needsPerson = false
    /// "USB stick".
    public let title = "USB stick"

    /// Makes the factor.
    public init() {}

    /// Writes a random key into the option `folder`. The state is the file's path.
    public func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        try request.refuseOptions(except: ["folder"])
        guard let folder = request.options["folder"], folder.hasPrefix("/") else {
            throw FactorError(.badInput, "A stick needs the whole path of a folder, such as /media/stick.")
        }
        let file = KeyFile(newIn: folder)
        let key = Secret.random()
        try file.create(holding: key)
        return (key, file.state)
    }

    /// Reads the key back.
    public func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
        try probe(state: state)
        let key = try KeyFile(state: state).read()
        guard key.count > 0 else { throw FactorError(.invalidated, "Its key file was emptied.") }
        return key
    }

    /// Looks for the file. One that is missing may come back, so it is only absent.
    public func probe(state: [UInt8]) throws {
        guard KeyFile(state: state).exists else {
            throw FactorError(.absent, "The stick is not plugged in.", advice: "Plug it in, and try again.")
        }
    }

    /// Removes the file, if the stick is plugged in.
    public func forget(state: [UInt8]) { KeyFile(state: state).remove() }
}
