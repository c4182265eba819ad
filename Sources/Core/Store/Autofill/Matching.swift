/// How well a saved login suits a page, the best first.
enum Closeness: Comparable {
    case sameOrigin
    case sameHost
    case sameSite
}

extension Origin {
    /// Finds the registrable domain of a host.
    typealias SuffixList = ([UInt8]) -> [UInt8]?

    /// Nil if a login that was saved for this origin must not be offered to `page`.
    func closeness(to page: Origin, under list: SuffixList = PublicSuffixList.registrableDomain) -> Closeness? {
        guard page.isSecure || !isSecure else { return nil }
        return hostCloseness(to: page, under: list)
    }

    /// The same, whichever of the two is HTTPS.
    func hostCloseness(to page: Origin, under list: SuffixList = PublicSuffixList.registrableDomain) -> Closeness? {
        if host == page.host { return self == page ? .sameOrigin : .sameHost }
        guard !isWildcard || page.possibleSites.contains(host) else { return nil }
        guard !isIPAddress, !page.isIPAddress, let domain = list(host), domain == list(page.host) else { return nil }
        return .sameSite
    }

    /// What a login for this origin is filed under. Whatever the list says, it is one of ``possibleSites``.
    func site(under list: SuffixList = PublicSuffixList.registrableDomain) -> [UInt8] {
        isIPAddress ? host : list(host) ?? host
    }

    /// The host and each of its parents. The list changes, so a login may have been filed under any of them.
    var possibleSites: [[UInt8]] {
        guard !isIPAddress else { return [host] }
        return [host] + host.indices.filter { host[$0] == UInt8(ascii: ".") }.map { Array(host[($0 + 1)...]) }
    }
}
