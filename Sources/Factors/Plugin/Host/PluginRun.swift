import Glibc
import MortiseEngine

/// The host's end of one operation. However the plugin behaves, this ends in bounded time and memory.
struct PluginRun {
    /// How long a plugin that has answered may take to tidy up and exit.
    private static let grace = Duration.milliseconds(250)
    private static let clock = SystemClock()

    private let peer: any Peer
    private let operation: Operation
    private let person: (any Conversation)?
    private let start = PluginRun.clock.now().uptime
    private var lines = LineBuffer()
    private var unsent: Secret
    private var hasExited = false
    private var hasSentCancel = false
    private var hasEndedByItself = true
    private var mayBeWrapped = false
    private var hasErrorsOpen = true
    private var transcript = Transcript()
    /// A shorter time limit that applies until the plugin first prompts or sends a message.
    var silenceLimit: Duration?
    /// Whether `silenceLimit` applies to the whole run, because no person is involved.
    var isBrief = false
    /// Whether to stop the plugin as soon as it has turned to the person, as a cancellation would.
    var stopsAtFirstMessage = false

    init(
        _ peer: any Peer, _ operation: Operation, sending request: [Line], asking person: (any Conversation)?,
        isTraced: Bool = false
    ) {
        if isTraced { transcript.trace = (request + [Line("go")]).map { ($0, true) } }
        self.peer = peer
        self.operation = operation
        self.person = person
        unsent = Secret(joining: (request + [Line("go")]).map(\.encoded))
        for descriptor in [peer.input.writing, peer.output.reading, peer.errors?.reading ?? -1] {
            _ = fcntl(descriptor, F_SETFL, O_NONBLOCK)
        }
    }

    /// Runs the operation to its end, and leaves no plugin process behind. Throws only what the conversation throws.
    consuming func complete() throws -> Transcript {
        let outcome = Result { try converse() }
        switch outcome {
        case .success(.hung), .success(.stopped): if operation.isConversational { stop() }
        case .success: awaitExit(within: Self.grace)
        case .failure:
            // A plugin that has been sent `cancel` may be withdrawing its request already.
            if hasSentCancel { awaitExit(within: Self.grace) }
            stop()
        }
        let exit = peer.finish()
        collectErrors()
        transcript.outcome = try outcome.get()
        if case .stopped = transcript.outcome { transcript.outcome = .stopped(hasExited: hasEndedByItself) }
        if case .crashed = transcript.outcome, let exit { transcript.outcome = .crashed(exit) }
        return transcript
    }

    private var timeLimit: Duration {
        let isSilent = isBrief || transcript.prompts.isEmpty && transcript.notices.isEmpty
        return min(operation.timeLimit, (isSilent ? silenceLimit : nil) ?? operation.timeLimit)
    }

    private var timeLeft: Duration { start + timeLimit - Self.clock.now().uptime }

    private mutating func converse() throws -> Transcript.Outcome {
        while true {
            guard person?.isCancelled != true else { throw MortiseError(.cancelled, "Cancelled.") }
            guard timeLeft > .zero else { return .hung(after: timeLimit) }
            while let line = lines.next() {
                if let outcome = try handle(line) { return outcome }
                guard timeLeft > .zero else { return .hung(after: timeLimit) }
            }
            guard !lines.isOverlong else {
                return .misbehaved("sent a line longer than \(PluginLimits.lineBytes >> 10) KiB")
            }
            guard lines.bytesRead <= PluginLimits.outputBytes else { return .misbehaved("flooded its output") }
            // What it wrote before it exited is still read, but a child that holds the pipe is not waited for.
            if lines.isAtEnd || hasExited && !lines.fill(from: peer.output.reading) && !lines.isAtEnd {
                return .crashed("closed its output before `done`")
            }
            if !hasExited { transfer(waitingUpTo: min(timeLeft, .milliseconds(100))) }
        }
    }

    private mutating func handle(_ line: Line) throws -> Transcript.Outcome? {
        guard transcript.prompts.count + transcript.notices.count <= PluginLimits.messages else {
            return .misbehaved("sent more than \(PluginLimits.messages) messages")
        }
        defer { mayBeWrapped = line.mayBeWrapped }
        transcript.trace?.append((line, false))
        if ["say", "ask", "ask-secret", "ask-once", "title"].contains(line.verb), !line.isText {
            transcript.formatMistake = "sent a `\(line.verb)` that is not UTF-8 text in base64"
        }
        let message: PluginMessage?
        do { message = try PluginMessage(line) } catch { return .misbehaved(error.text) }
        if let message { return stopsAtFirstMessage ? .stopped(hasExited: false) : try handle(message) }
        switch line.verb {
        case "done":
            return .done
        case "fail":
            return .failed(
                line.word().flatMap(FailureWord.init) ?? .error, message: line.value(1)?.text.sanitized ?? "")
        case "protocol", "title", "strength", "presence", "secret", "state", "new-state", "new-secret":
            transcript.results[line.verb] = line
        case let verb where verb.hasPrefix("ask-"):
            transcript.notices.append("")
            send(Line("unsupported"))
        default:
            if mayBeWrapped, line.isBareWord, !line.verb.isEmpty {
                transcript.formatMistake = "wrapped its base64 over several lines"
            }
        }
        return nil
    }

    private mutating func handle(_ message: PluginMessage) throws -> Transcript.Outcome? {
        switch message {
        case .notice(let text):
            transcript.notices.append(text)
            person?.say(text)
        case .link(let text):
            transcript.notices.append(text)
            person?.show(link: text)
        case .qrCode(let text):
            transcript.notices.append(text)
            person?.show(qrCode: text)
        case .prompt(let prompt): return try answer(prompt) { try $0.ask(prompt) }
        case .choice(let prompt, let options):
            return try answer(prompt) {
                Secret(copying: options[try $0.choose(prompt.text, from: prompt.choices)].utf8)
            }
        }
        return nil
    }

    private mutating func answer(_ prompt: Prompt, by ask: (any Conversation) throws -> Secret) throws -> Transcript
        .Outcome?
    {
        transcript.prompts.append(prompt)
        guard operation.isConversational else { return .misbehaved("prompted in `\(operation)`") }
        // This thread is about to wait for a person, so another must keep the plugin's time limit.
        let watch = try PipeEnds()
        let peer = peer
        let left = timeLeft
        defer { watch.closeWriting() }
        try detach {
            var entry = pollfd(fd: watch.reading, events: Int16(POLLIN), revents: 0)
            if poll(&entry, 1, left.pollTimeout) == 0 { peer.stop() }
        }
        do {
            guard let answer = try person.map(ask) else { throw AnswerWithheld() }
            if prompt.isSecret { transcript.hiddenAnswers.append(answer) }
            send(Line("answer", value: answer))
        } catch {
            send(Line("cancel"))
            hasSentCancel = true
            // The kit wants to see how the plugin reacts. A person who cancels should not have to wait for that.
            guard error is AnswerWithheld else { throw error }
        }
        return nil
    }

    private mutating func send(_ line: Line) {
        transcript.trace?.append((line, true))
        unsent = Secret(joining: [unsent, line.encoded])
        flush()
    }

    private mutating func flush() { unsent = unsent.writingSome(to: peer.input.writing) ?? Secret(copying: []) }

    private mutating func transfer(waitingUpTo time: Duration, readingOutput: Bool = true) {
        var entries = [
            (readingOutput ? peer.output.reading : -1, POLLIN),
            (hasErrorsOpen ? peer.errors?.reading ?? -1 : -1, POLLIN),
            (unsent.count > 0 ? peer.input.writing : -1, POLLOUT), (peer.exitNotice, POLLIN),
        ].map { pollfd(fd: $0, events: Int16($1), revents: 0) }
        guard poll(&entries, nfds_t(entries.count), time.pollTimeout) > 0 else { return }
        if entries[0].revents != 0 { lines.fill(from: peer.output.reading) }
        if entries[1].revents != 0 { collectErrors() }
        if entries[2].revents != 0 { flush() }
        if entries[3].revents != 0 { hasExited = true }
    }

    /// Reads on past the limit, so that a talkative plugin is not left blocked.
    private mutating func collectErrors() {
        guard let descriptor = peer.errors?.reading, let part = Secret(readingFrom: descriptor) else { return }
        hasErrorsOpen = part.count > 0
        let room = PluginLimits.errorBytes - transcript.errors.count
        guard room > 0 else { return }
        transcript.errors = Secret(joining: [
            transcript.errors, part.withExposedBytes { Secret(copying: $0.prefix(room)) },
        ])
    }

    /// Gives the plugin SIGTERM, and time to withdraw whatever it has asked of a device or a server.
    private mutating func stop() {
        guard !hasExited else { return }
        let deadline = Self.clock.now().uptime + PluginLimits.stoppingTime
        peer.stop()
        awaitExit(within: PluginLimits.stoppingTime)
        hasEndedByItself = hasExited && Self.clock.now().uptime < deadline
    }

    private mutating func awaitExit(within time: Duration) {
        peer.input.closeWriting()
        let deadline = Self.clock.now().uptime + time
        while !hasExited, case let left = deadline - Self.clock.now().uptime, left > .zero {
            transfer(waitingUpTo: left, readingOutput: false)
        }
    }
}

/// Thrown by the kit's conversation to cancel a prompt while the run continues.
struct AnswerWithheld: Error {}

extension Duration {
    var pollTimeout: Int32 { Int32(max(0, (self / .milliseconds(1)).rounded(.up))) }
}
