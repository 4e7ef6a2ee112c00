"""What users hand in: YAML files, settings, and objects in their own Python files."""
