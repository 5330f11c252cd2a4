"""What is wrong or suspicious in a fit, and what to do about it."""
