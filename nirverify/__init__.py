"""Proves or refutes the algebraic rewrite rules of Mesa's NIR."""
