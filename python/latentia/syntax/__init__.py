"""From a model's text to its parameter table. Text is parsed, never evaluated."""
