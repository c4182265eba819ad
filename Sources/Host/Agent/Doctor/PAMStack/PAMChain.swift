import MortiseCore

/// One service's lines of one group, with includes expanded, and the paths that libpam can take through them.
struct PAMChain {
    /// A position in the chain, and libpam's verdict on the results so far.
    struct Step: Hashable {
        enum Verdict {
            case undecided, admitting, denying
        }

        /// `lines.count` means the end of the chain.
        var index: Int
        var verdict = Verdict.undecided
    }

    private(set) var lines: [PAMLine] = []
    /// How many substacks each line is in.
    private var levels: [Int] = []
    /// The includes whose file is missing, or includes them in turn.
    private(set) var brokenInclusions: [PAMLine] = []
    private(set) var inclusions: [PAMLine] = []

    init(_ group: PAMLine.Group, at path: String, in files: PAMFiles) {
        add(group, at: [path], level: 0, in: files)
    }

    private mutating func add(_ group: PAMLine.Group, at trail: [String], level: Int, in files: PAMFiles) {
        for line in files.lines(at: trail.last ?? "") where line.group == group || line.groupWord == "@include" {
            guard lines.count + inclusions.count < Limits.pamStack.lines else { return }
            // A jump counts a whole substack as one line, so the `substack` line keeps a position of its own.
            if !line.isInclusion || line.isSubstack {
                lines.append(line)
                levels.append(level)
            }
            guard line.isInclusion else { continue }
            inclusions.append(line)
            guard let path = files.path(includedBy: line), !trail.contains(path), trail.count < Limits.pamStack.depth
            else {
                brokenInclusions.append(line)
                continue
            }
            add(group, at: trail + [path], level: level + (line.isSubstack ? 1 : 0), in: files)
        }
    }

    func indices(where test: (PAMLine) -> Bool) -> [Int] { lines.indices.filter { test(lines[$0]) } }

    /// Where a jump from a line lands. Nil if there are too few lines to jump over, which libpam treats as a denial.
    func landing(from index: Int, over count: Int) -> Int? {
        let end = end(around: index)
        let places = (index + 1..<end).filter { levels[$0] == levels[index] } + [end]
        return places.dropFirst(count).first
    }

    /// What follows once the line at `step` has returned `result`.
    func next(after step: Step, on result: PAMControl.Result) -> Step {
        let line = lines[step.index]
        let end = end(around: step.index)
        var next = Step(index: step.index + 1, verdict: step.verdict)
        switch line.isSubstack ? .ignore : line.control?[result] ?? .bad {
        case .ignore: break
        case .reset: next.verdict = .undecided
        case .bad: next.verdict = .denying
        case .die: next = Step(index: end, verdict: .denying)
        case .jump(let count):
            let landing = landing(from: step.index, over: count)
            next = Step(index: landing ?? end, verdict: landing == nil ? .denying : step.verdict)
        case let action:
            guard step.verdict != .denying else { break }
            // `ok` and `done` pass on the module's own result, which need not be a success.
            next.verdict = result == .success ? .admitting : .denying
            if action == .done { next.index = end }
        }
        return next
    }

    /// Every step that a login can reach without being denied. No path continues past a line for which `stops` is true.
    func steps(
        from starts: [Step] = [Step(index: 0)], stoppingAt stops: (PAMLine) -> Bool = { _ in false }
    ) -> Set<Step> {
        var seen: Set<Step> = []
        var waiting = starts
        while let step = waiting.popLast() {
            guard step.verdict != .denying, seen.insert(step).inserted else { continue }
            guard step.index < lines.count, !stops(lines[step.index]) else { continue }
            waiting += lines[step.index].results.map { next(after: step, on: $0) }
        }
        return seen
    }

    /// The steps that can be reached after the module at `index` has succeeded.
    func steps(afterSuccessAt index: Int, stoppingAt stops: (PAMLine) -> Bool = { _ in false }) -> Set<Step> {
        let result: PAMControl.Result = lines[index].role == .follow ? .ignore : .success
        return steps(from: steps().filter { $0.index == index }.map { next(after: $0, on: result) }, stoppingAt: stops)
    }

    func admits(in steps: Set<Step>) -> Bool { steps.contains(Step(index: lines.count, verdict: .admitting)) }

    /// The first position after the substack that a line is in, or the end of the chain.
    private func end(around index: Int) -> Int {
        (index + 1..<lines.count).first { levels[$0] < levels[index] } ?? lines.count
    }
}

extension Set<PAMChain.Step> {
    func reaches(_ index: Int) -> Bool { contains { $0.index == index } }
}
