/// How long each wait lasts.
enum Timeouts {
    /// For the person to touch the key.
    static let touch = Duration.seconds(30)

    /// For the person to plug in a key that is required.
    static let plugging = Duration.seconds(30)

    /// For a key that was just plugged in to become usable. udev grants access a moment after the device appears.
    static let settling = Duration.seconds(1)

    /// Between two scans for newly plugged-in keys.
    static let betweenScans = Duration.milliseconds(100)

    /// For the other keys to identify themselves, once one is ready for a touch. A slower key can still join later.
    static let slowKeys = Duration.milliseconds(300)

    /// How long a key blinks before the next one does. No person is that quick, but a finger may be on it already.
    static let headStart = Duration.milliseconds(50)

    /// The head start of a key that has not reported that it is waiting for a touch.
    static let longestHeadStart = Duration.milliseconds(500)

    /// For an answer that needs no person.
    static let answer = Duration.seconds(2)

    /// For another program to release the key, or for another request that is waiting for a touch.
    static let otherTouch = Duration.milliseconds(500)

    /// For any other request to finish. Shorter than ``answer``, so that all who queue for a dead key give up together.
    static let otherRequest = Duration.milliseconds(1500)

    /// The shortest wait for a busy key, whose request may have just been cancelled without noticing yet.
    static let busy = Duration.milliseconds(200)

    /// For a queue that keeps moving. Less than a login waits for the agent.
    static let queue = Duration.seconds(8)

    /// For the key to acknowledge that a request is withdrawn.
    static let windDown = Duration.milliseconds(200)

    /// Between two checks for whether the person has cancelled.
    static let pollMilliseconds: Int32 = 20
}
