rules = [(("inand", "a", "a"), "a")]
