/// How long anything is waited for.
enum Timeouts {
    /// For the person to touch the key.
    static let touch = Duration.seconds(30)

    /// For the person to plug in a key that cannot be done without.
    static let plugging = Duration.seconds(30)

    /// For a key that was just plugged in to become usable. udev grants access a moment after the device appears.
    static let settling = Duration.seconds(1)

    /// Between two looks for a key that was plugged in meanwhile.
    static let betweenLooks = Duration.milliseconds(100)

    /// For the other keys to say who they are, once one is ready for a touch. A later one still joins in.
    static let stragglers = Duration.milliseconds(300)

    /// How long a key blinks before the next one does. No person is that quick, but a finger may be on it already.
    static let headStart = Duration.milliseconds(50)

    /// The same for a key that has not said that it is blinking.
    static let longestHeadStart = Duration.milliseconds(500)

    /// For an answer that needs no person.
    static let answer = Duration.seconds(2)

    /// For another program to be done with the key, or another request that waits for a person.
    static let anothersTouch = Duration.milliseconds(500)

    /// For any other request to be done with it. Less than ``answer``, so a queue at a dead key ends all at once.
    static let anothersTurn = Duration.milliseconds(1500)

    /// The least that a busy key is waited for. Its request may just have been cancelled, and not yet have noticed.
    static let busy = Duration.milliseconds(200)

    /// For a queue that keeps moving. Less than a login waits for the agent.
    static let queue = Duration.seconds(8)

    /// For the key to acknowledge that a request is withdrawn.
    static let windDown = Duration.milliseconds(200)

    /// Between two looks at whether the person has cancelled.
    static let glanceMilliseconds: Int32 = 20
}
