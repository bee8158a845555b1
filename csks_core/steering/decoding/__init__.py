"""The one decoding loop, and how it samples, stops, and joins models that tell different things."""
