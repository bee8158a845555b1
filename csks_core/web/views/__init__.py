"""Results as HTML and SVG."""
