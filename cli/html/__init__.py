"""report.html: one file with no script, which fetches nothing."""
