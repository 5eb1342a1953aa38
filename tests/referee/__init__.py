"""A second opinion on the prover: Mesa 26.2.3's matcher applies a rule, and its folder runs both shaders.

Nothing here may use the prover's encoding of a rule or its meanings of opcodes. Only the parser is shared.
"""
