"""The service: bus, commands, supervision, and the tasks of each job."""
