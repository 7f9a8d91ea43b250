"""Our speed beside that of other libraries. docs/performance.md says how it is measured."""
