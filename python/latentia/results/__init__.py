"""What a fitting function returns."""
