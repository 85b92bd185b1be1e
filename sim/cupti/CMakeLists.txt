# The simulated CUPTI.
