"""The run store; tables, calibrations and records in; fields out."""
