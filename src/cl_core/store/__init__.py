"""Keys, records, checksums, locks and retention, and the finished runs that rest on them."""
