"""Images, as pictures, as arrays or as text."""
