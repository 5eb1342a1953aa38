"""C as Mesa writes it in rule conditions and opcode definitions, read into terms."""
