/// A strong factor that finds out how well its device keeps a secret, at enrolment and as it is used.
///
/// Its `enroll` gets the secret by the steps of an unlock, and so needs no further test-unlock, which would cost a touch.
public protocol MeasuringFactor: Factor {
    /// What the owner should know of the enrolment that has this state, if anything.
    func warning(about state: [UInt8]) -> String?
}

extension Registry {
    /// A built-in factor's warning about an enrolment. It starts no plugin.
    func warning(about enrollment: Enrollment) -> String? {
        (factors.first { $0.kind == enrollment.kind } as? any MeasuringFactor)?.warning(about: enrollment.state)
    }
}
