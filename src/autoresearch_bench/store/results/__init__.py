"""What is derived from a journal. `result_file` builds `result.json`, and `run_result` its typed form."""
