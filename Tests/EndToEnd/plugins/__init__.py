"""The plugin protocol, the conformance kit, and the plugins that ship."""
