"""Results as terminal text, JSON, JUnit, Code Quality and HTML."""
