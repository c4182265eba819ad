import MortiseEngine

/// Makes several keys blink, and takes the answer of the one that is touched. The others are then told to stop.
struct TouchRace<Answer> {
    /// A key, and a request to it that ends with a touch. The request runs on another thread.
    struct Candidate {
        let key: Device
        let request: () throws(KeyError) -> Answer
    }

    let conversation: any Conversation

    /// Starts the candidates in order. `newcomers` is polled throughout for keys that were plugged in since.
    func run(_ candidates: [Candidate], newcomers: () throws(KeyError) -> [Candidate] = { [] }) throws(KeyError)
        -> Answer
    {
        let workers = try WorkerThreads<Result<Answer, KeyError>>()
        defer { workers.dismiss() }
        // Keys that join late get no extra time, so that the wait ends before a login times out.
        let deadline = ContinuousClock.now + Timeouts.touch
        var waiting = candidates[...]
        var mostRelevant = KeyError.noKey
        var latest: (key: Device, began: ContinuousClock.Instant)?

        conversation.say(KeyInteraction.touchRequest)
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
            workers.pollOnce()
            for outcome in workers.collect() {
                do throws(KeyError) { return try outcome.get() } catch {
                    // The user chose this key and may retry with another finger, so the race ends.
                    if case .wrongFingerprint = error { throw error }
                    // Any other error only removes this key, since a broken or unplugged key must not block the others.
                    if error.relevance > mostRelevant.relevance { mostRelevant = error }
                    if error != .untouched, workers.outstanding > 0 || !waiting.isEmpty {
                        conversation.say("\(error.message) Touch another.")
                    }
                }
            }
            waiting += try newcomers()
        }
        throw mostRelevant
    }

    private func hasHadHeadStart(_ key: Device, began: ContinuousClock.Instant) -> Bool {
        key.timeBlinking.map { $0 >= Timeouts.headStart } ?? (.now >= began + Timeouts.longestHeadStart)
    }
}
