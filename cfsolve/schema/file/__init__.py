"""The schema file is versioned TOML that is enough without the data."""

from cfsolve.schema.file.read import parse_schema, read_schema
from cfsolve.schema.file.write import schema_text, write_schema

__all__ = ["parse_schema", "read_schema", "schema_text", "write_schema"]
