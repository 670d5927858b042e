"""A built table as users hold it, and its exports."""
