/// How closely a saved login matches a page, the closest first.
enum Closeness: Comparable {
    case sameOrigin
    case sameHost
    case sameSite
}

extension Origin {
    /// Nil if a login that was saved for this origin must not be offered to `page`.
    func closeness(to page: Origin) -> Closeness? {
        guard page.isSecure || !isSecure else { return nil }
        return hostCloseness(to: page)
    }

    /// Like ``closeness(to:)``, but does not withhold an HTTPS login from an HTTP page.
    func hostCloseness(to page: Origin) -> Closeness? {
        if host == page.host { return self == page ? .sameOrigin : .sameHost }
        guard !isWildcard || page.possibleSites.contains(host) else { return nil }
        guard let domain, domain == page.domain else { return nil }
        return .sameSite
    }

    /// The site under which a login for this origin is indexed. It is always one of ``possibleSites``.
    func site() -> [UInt8] { domain ?? host }

    /// The host and each parent domain. The suffix list changes, so a login may have been indexed under any of them.
    var possibleSites: [[UInt8]] {
        guard !isIPAddress else { return [host] }
        return [host] + host.indices.filter { host[$0] == UInt8(ascii: ".") }.map { Array(host[($0 + 1)...]) }
    }

    private var domain: [UInt8]? { isIPAddress ? nil : PublicSuffixList.registrableDomain(of: host) }
}
