"""Scale development: reliability, agreement and the number of factors."""
