"""Fast Bayesian cubature (Hickernell and Rathinavel), and its multilevel form."""
