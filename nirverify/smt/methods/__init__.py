"""The methods of the ladder. Each takes a formula and a budget, and may give up."""
