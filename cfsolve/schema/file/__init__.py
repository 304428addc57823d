"""The schema file is versioned TOML that is enough without the data."""

from cfsolve.schema.file.read import read_schema
from cfsolve.schema.file.write import write_schema

__all__ = ["read_schema", "write_schema"]
