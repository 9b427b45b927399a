"""Where this project's own code is, in a checkout or in an installation."""

from pathlib import Path

PACKAGE_NAMES = ("pipelines", "schemas", "tfr_dataset", "transforms")
# The directory that holds those packages.
PROJECT_ROOT = Path(__file__).parents[2]
