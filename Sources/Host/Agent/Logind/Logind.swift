import Glibc
import MortiseBus
import MortiseCore

/// Learns from logind, over one bus connection, that a screen was locked, that the machine is about to sleep, or that a
/// personal agent's user has logged out.
///
/// At most one call about sessions is pending at a time, since the bus limits the number of pending calls.
final class Logind {
    private enum PendingCall {
        case owner, inhibitor, sessions
        case sessionsForSurvey, sessionState
        case lockedHint(of: uid_t)
    }

    private static let name = Bus.logind.owner
    private static let path = Bus.logind.path
    private static let manager = Bus.logind.interface
    private static let session = "\(name).Session"
    /// Anyone can send this connection messages, and a flood of them must not keep the agent from its clients.
    private static let messagesAtOnce = 64

    private let bus: Bus
    private let agent: Agent
    /// Nil in the system agent, which learns of logouts from PAM.
    private let logouts: LogoutDetector?
    /// logind's unique name on the bus, while it is there.
    private var owner: String?
    private var pendingCalls: [UInt64: PendingCall] = [:]
    /// Sleep waits, for a few seconds at most, until this is closed.
    private var inhibitor: Descriptor?
    private var isSleepNear = false
    /// The paths of locked sessions whose users have yet to be looked up.
    private var locked: (unasked: Set<String>, asked: Set<String>) = ([], [])
    /// Users whose screens may have been locked while the agent was not listening, and their sessions once listed.
    private var missed: (users: Set<uid_t>, sessions: [(uid: uid_t, path: String)]) = ([], [])

    /// Whether the bus has answered at all.
    private(set) var isEstablished = false

    init(bus: Bus, agent: Agent, logouts: LogoutDetector?) throws {
        self.bus = bus
        self.agent = agent
        self.logouts = logouts
        let fromLogind = "sender='\(Self.name)',interface="
        let sessionRules = (logouts == nil ? [] : ["SessionNew", "SessionRemoved", "UserRemoved"]).map {
            "\(fromLogind)'\(Self.manager)',member='\($0)'"
        }
        for rule in sessionRules + [
            "sender='\(Bus.daemon.owner)',member='NameOwnerChanged',arg0='\(Self.name)'",
            "\(fromLogind)'\(Self.manager)',member='PrepareForSleep'",
            "\(fromLogind)'\(Self.session)',member='Lock'",
            "\(fromLogind)'\(Bus.properties)',member='PropertiesChanged',arg0='\(Self.session)'",
        ] {
            try bus.listen(for: rule)
        }
        pendingCalls[try bus.call("GetNameOwner", of: Bus.daemon, with: [.text(Self.name)])] = .owner
    }

    var source: pollfd { bus.source }

    /// Handles the messages that have arrived. True if there may be more. Throws once the connection is lost.
    func attend() throws -> Bool {
        for _ in 0..<Self.messagesAtOnce {
            switch try bus.receive() {
            case .nothing: return false
            case .other: continue
            case .message(let message): try handle(message)
            }
        }
        return true
    }

    func checkForLogout() throws {
        logouts?.isSurveyDue = true
        try askAboutSessions()
    }

    private func handle(_ message: BusMessage) throws {
        // Match rules filter only broadcasts. A signal that is addressed to this connection bypasses them.
        let isFromBus = message.sender == Bus.daemon.owner
        guard isFromBus || owner != nil && message.sender == owner else { return }
        if let call = message.answeredCall {
            isEstablished = true
            if let question = pendingCalls.removeValue(forKey: call) { try handle(message, answering: question) }
        } else if isFromBus {
            if message.isSignal("NameOwnerChanged", of: Bus.daemon.interface), message.arguments[0].asText == Self.name,
                let new = message.arguments[2].asText
            {
                try ownerChanged(to: new.isEmpty ? nil : new)
            }
        } else {
            try handle(signal: message)
        }
        try askAboutSessions()
    }

    private func handle(signal: BusMessage) throws {
        if signal.isSignal("PrepareForSleep", of: Self.manager), let isStarting = signal.arguments[0].asFlag {
            isSleepNear = isStarting
            if isStarting {
                // An interrupted request may hold a secret until it has unwound, so it delays sleep too.
                for userState in agent.everyUserState {
                    userState.lock(keepingSessionKeys: true, keepingOpen: inhibitor)
                }
                inhibitor = nil
            } else {
                for userState in agent.everyUserState { userState.checkIns.resumeAfterSleep() }
                // That also locks whatever was unlocked between the notice and the sleep.
                agent.runTimers()
                try inhibit()
            }
        } else if let path = signal.path, signal.isSignal("Lock", of: Self.session) || Self.setsLockedHint(signal) {
            locked.unasked.insert(path)
        } else if let logouts {
            logouts.isSurveyDue = true
            if signal.isSignal("UserRemoved", of: Self.manager), signal.arguments[0].asNumber == logouts.uid {
                lockVaults(of: logouts.uid)
            }
        }
    }

    private static func setsLockedHint(_ signal: BusMessage) -> Bool {
        signal.isSignal("PropertiesChanged", of: Bus.properties) && signal.arguments[0].asText == session
            && signal.arguments[1]["LockedHint"].asFlag == true
    }

    private func handle(_ reply: BusMessage, answering question: PendingCall) throws {
        switch question {
        case .owner:
            if reply.error == nil { try ownerChanged(to: reply.arguments[0].asText) }
        case .inhibitor:
            guard !isSleepNear else { return }
            inhibitor = reply.arguments[0].asDescriptor
            if inhibitor == nil { warn("logind will not delay sleep, so a vault may lock only as the machine wakes.") }
        case .lockedHint(let uid):
            if reply.arguments[0][0].asFlag == true { lockVaults(of: uid, keepingSessionKeys: true) }
        case .sessionsForSurvey:
            guard let logouts, let own = Self.sessions(in: reply)?.filter({ $0.uid == logouts.uid }) else { return }
            if logouts.survey(own.map(\.path)) { lockVaults(of: logouts.uid) }
        case .sessionState:
            let all = reply.arguments[0]
            if let logouts, logouts.handle(state: all["State"].asText, class: all["Class"].asText) {
                lockVaults(of: logouts.uid)
            }
        case .sessions:
            let sessions = Self.sessions(in: reply)
            // A session that is gone locks nothing. Otherwise a user could end one to lock everybody's vault.
            for session in sessions ?? [] {
                if locked.asked.contains(session.path) { lockVaults(of: session.uid, keepingSessionKeys: true) }
                if missed.users.contains(session.uid) { missed.sessions.append(session) }
            }
            // If logind went away before it could answer, its successor is asked.
            if sessions != nil { locked.asked = [] }
            missed.users = []
        }
    }

    private static func sessions(in reply: BusMessage) -> [(uid: uid_t, path: String)]? {
        guard reply.signature == "a(susso)", case .array(_, let sessions) = reply.arguments[0] else { return nil }
        return sessions.map { ($0[1].asNumber ?? .max, $0[4].asText ?? "") }
    }

    /// Resets all state when logind appears on the bus, restarts or leaves.
    private func ownerChanged(to new: String?) throws {
        guard new != owner else { return }
        owner = new
        isSleepNear = false
        inhibitor = nil
        pendingCalls = [:]
        logouts?.isSurveyDue = true
        locked = (locked.unasked.union(locked.asked), [])
        missed = (Set(agent.everyUserState.filter { $0.openedVault?.lockState.isUnlocked == true }.map(\.uid)), [])
        try inhibit()
    }

    private func inhibit() throws {
        try ask(.inhibitor, "Inhibit", with: ["sleep", "Mortise", "Locking vaults", "delay"])
    }

    private func askAboutSessions() throws {
        guard owner != nil, pendingCalls.values.allSatisfy({ if case .inhibitor = $0 { true } else { false } }) else {
            return
        }
        if !locked.unasked.isEmpty || !missed.users.isEmpty {
            locked = ([], locked.unasked)
            try ask(.sessions, "ListSessions")
        } else if let (uid, path) = missed.sessions.popLast() {
            try ask(.lockedHint(of: uid), "Get", at: path, of: Bus.properties, with: [Self.session, "LockedHint"])
        } else if let logouts, logouts.isSurveyDue {
            logouts.isSurveyDue = false
            try ask(.sessionsForSurvey, "ListSessions")
        } else if let path = logouts?.unasked.last {
            try ask(.sessionState, "GetAll", at: path, of: Bus.properties, with: [Self.session])
        }
    }

    private func ask(
        _ question: PendingCall, _ method: String, at path: String = path, of interface: String = manager,
        with arguments: [String] = []
    ) throws {
        guard let owner else { return }
        let target = Bus.Target(owner: owner, path: path, interface: interface)
        pendingCalls[try bus.call(method, of: target, with: arguments.map(BusValue.text))] = question
    }

    private func lockVaults(of uid: uid_t, keepingSessionKeys: Bool = false) {
        for userState in agent.everyUserState where userState.uid == uid {
            // Only a screen lock keeps them. After the last logout, a server may still unlock by itself.
            if keepingSessionKeys { userState.lockOnPurpose(keepingSessionKeys: true) } else { userState.lock() }
        }
    }
}
