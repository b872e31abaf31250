"""The time and the disk space that steps will take."""
