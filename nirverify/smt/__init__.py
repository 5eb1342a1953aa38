"""From a formula to an answer: testing, proof methods and solvers."""
