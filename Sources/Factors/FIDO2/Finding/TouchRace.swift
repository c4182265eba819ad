import MortiseEngine

/// Makes several keys blink, and takes the answer of the one that is touched. The others are then told to stop.
struct TouchRace<Prize> {
    /// A key, and a request to it that ends with a touch. The request runs on another thread.
    struct Candidate {
        let key: Device
        let request: () throws(Fault) -> Prize
    }

    let conversation: any Conversation

    /// Entrants start in order. `newcomers` is asked all the while for keys that were plugged in since.
    func run(_ candidates: [Candidate], newcomers: () throws(Fault) -> [Candidate] = { [] }) throws(Fault) -> Prize {
        let workers = try WorkerThreads<Result<Prize, Fault>>()
        defer { workers.dismiss() }
        // Latecomers share the one wait, which a login does not outlast.
        let deadline = ContinuousClock.now + Timeouts.touch
        var waiting = candidates[...]
        var worst = Fault.noKey
        var latest: (key: Device, began: ContinuousClock.Instant)?

        conversation.say(Ceremony.touchRequest)
        while workers.outstanding > 0 || !waiting.isEmpty {
            if conversation.isCancelled { throw .cancelled }
            guard .now < deadline else { throw .untouched }
            if workers.outstanding == 0 || latest.map(hasHadHeadStart) == true, let candidate = waiting.popFirst() {
                latest = (candidate.key, .now)
                try workers.start { cancellation in
                    candidate.key.cancellation = cancellation
                    return Result(catching: candidate.request)
                }
            }
            workers.glance()
            for outcome in workers.collect() {
                do throws(Fault) { return try outcome.get() } catch {
                    // The person chose this key, and the next finger may be the right one.
                    if case .wrongFingerprint = error { throw error }
                    // Otherwise it drops out, since a key that is broken or pulled out must block no other.
                    if error.weight > worst.weight { worst = error }
                    if error != .untouched, workers.outstanding > 0 || !waiting.isEmpty {
                        conversation.say("\(error.message) Touch another.")
                    }
                }
            }
            waiting += try newcomers()
        }
        throw worst
    }

    private func hasHadHeadStart(_ key: Device, began: ContinuousClock.Instant) -> Bool {
        key.timeBlinking.map { $0 >= Timeouts.headStart } ?? (.now >= began + Timeouts.longestHeadStart)
    }
}
