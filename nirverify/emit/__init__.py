"""The C tables that Mesa's matcher reads."""
