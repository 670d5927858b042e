"""The analyses' figures."""
