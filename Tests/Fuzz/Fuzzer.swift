import Glibc
import MortiseCore

// The two functions that libFuzzer calls. It passes over flags that start with two dashes, so those are ours.

private func option(_ name: String) -> String? {
    CommandLine.arguments.first { $0.hasPrefix("--\(name)=") }.map { String($0.dropFirst(name.count + 3)) }
}

private let target = Target.all.first { $0.name == option("target") }

/// Without `--target=NAME` it lists the targets. With `--seeds=FOLDER` it first writes the target's seeds there.
@_cdecl("LLVMFuzzerInitialize")
public func startFuzzing(_: UnsafeMutableRawPointer, _: UnsafeMutableRawPointer) -> Int32 {
    guard let target else {
        for target in Target.all { print(target.name) }
        exit(option("target") == nil ? 0 : 2)
    }
    guard let folder = option("seeds") else { return 0 }
    do {
        for (number, seed) in try target.seeds().enumerated() {
            try Descriptor(path: "\(folder)/seed-\(number)", flags: O_WRONLY | O_CREAT | O_TRUNC).write(seed.secret)
        }
    } catch { fail(error) }
    return 0
}

/// Tries one input.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzz(_ start: UnsafePointer<UInt8>, _ count: Int) -> Int32 {
    do { _ = try target?.run(Array(UnsafeBufferPointer(start: start, count: count))) } catch { fail(error) }
    return 0
}

private func fail(_ error: any Error) -> Never {
    try? Descriptor.standardError.write("FINDING: \(error)\n")
    abort()
}
