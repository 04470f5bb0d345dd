"""The kinds of session that stream counters (SPM), trace threads (SQTT), or do both."""
