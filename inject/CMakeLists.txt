# The library that --trace loads into the job.
