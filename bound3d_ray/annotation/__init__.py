"""Making clicks: in the browser, or from a filled-in table."""
