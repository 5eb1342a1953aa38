"""The reading over the reals, which says what `~` allows and what a lowering may lose."""
