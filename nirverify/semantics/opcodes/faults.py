"""Where Mesa's C for an opcode is at fault, so that we keep the intended meaning."""

C_FAULTS: dict[str, str] = {}
