"""From a rule to its verdict: a claim for each size, and the marks that would save it."""
