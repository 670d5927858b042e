"""What an analysis returns, prints and writes."""
