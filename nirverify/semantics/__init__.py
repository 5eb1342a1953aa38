"""What NIR's opcodes and conditions mean in each dialect."""
