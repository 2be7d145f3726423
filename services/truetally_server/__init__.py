"""The metering service: one folder for each feature."""
