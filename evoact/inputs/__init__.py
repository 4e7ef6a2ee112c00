"""What users hand in: YAML files, settings, and objects in their own Python files."""

from evoact.inputs.settings import validate

__all__ = ["validate"]
