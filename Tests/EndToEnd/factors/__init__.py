"""The factors that a person types, and the policy."""
