"""The rule language: loading, parsing, bit sizes; the bundled rules."""
