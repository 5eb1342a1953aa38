rules = [(("inand", "a", "a"), ("inot", "a")), (("inand", "a", 0), 0)]
