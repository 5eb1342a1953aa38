"""NIR text in and out."""
