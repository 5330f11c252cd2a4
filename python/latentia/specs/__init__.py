"""Models as they were read from the user's text and data. Fits keep them, to read new rows."""
