"""The adaptive method, which finds the levels, the terms and the sample counts from the runs themselves."""
