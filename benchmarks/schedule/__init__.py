"""The fit of the calibrated schedule's constants, and its evaluation."""
