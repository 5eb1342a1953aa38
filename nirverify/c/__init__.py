"""An interpreter that reads C as terms."""
