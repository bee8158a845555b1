"""Results as HTML and SVG, for several tabs."""
