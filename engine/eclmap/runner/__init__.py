"""Which fits a store lacks, and the jobs that compute or reuse them."""
