import MortiseCore

/// Makes several keys blink, and takes the answer of the one that is touched. The others are then told to stop.
struct TouchRace<Prize> {
    /// A key, and a request to it that ends with a touch. The request runs on another thread.
    struct Entrant {
        let key: Device
        let request: () throws(Fault) -> Prize
    }

    let conversation: any Conversation

    /// Entrants start in order. `newcomers` is asked all the while for keys that were plugged in since.
    func run(_ entrants: [Entrant], newcomers: () throws(Fault) -> [Entrant] = { [] }) throws(Fault) -> Prize {
        let crew = try Crew<Result<Prize, Fault>>()
        defer { crew.dismiss() }
        // Latecomers share the one wait, which a login does not outlast.
        let deadline = ContinuousClock.now + Patience.touch
        var (waiting, worst) = (entrants[...], Fault.noKey)
        var latest: (key: Device, began: ContinuousClock.Instant)?

        conversation.say(Ceremony.touchRequest)
        while crew.outstanding > 0 || !waiting.isEmpty {
            if conversation.isCancelled { throw .cancelled }
            guard .now < deadline else { throw .untouched }
            if crew.outstanding == 0 || latest.map(hasHadHeadStart) == true, let entrant = waiting.popFirst() {
                latest = (entrant.key, .now)
                try crew.start { cancellation in
                    entrant.key.cancellation = cancellation
                    return Result(catching: entrant.request)
                }
            }
            crew.glance()
            for outcome in crew.collect() {
                do throws(Fault) { return try outcome.get() } catch {
                    // The person chose this key, and the next finger may be the right one.
                    if case .wrongFingerprint = error { throw error }
                    // Otherwise it drops out, since a key that is broken or pulled out must block no other.
                    if error.weight > worst.weight { worst = error }
                    if error != .untouched, crew.outstanding > 0 || !waiting.isEmpty {
                        conversation.say("\(error.message) Touch another.")
                    }
                }
            }
            waiting += try newcomers()
        }
        throw worst
    }

    private func hasHadHeadStart(_ key: Device, began: ContinuousClock.Instant) -> Bool {
        key.timeBlinking.map { $0 >= Patience.headStart } ?? (.now >= began + Patience.longestHeadStart)
    }
}
