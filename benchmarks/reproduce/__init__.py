"""The published experiments, run again. Each module has `run_experiment(output_directory) -> str`."""
