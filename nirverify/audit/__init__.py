"""How a Mesa tree's C stands to our model of it."""
