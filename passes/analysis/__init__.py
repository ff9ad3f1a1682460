"""Term counts, bounds and cost estimates."""
