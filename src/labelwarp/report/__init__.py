"""What a fit found, as a page, as lines of text and as JSON."""
