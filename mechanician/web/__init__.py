"""The one HTTP client, for connectors and tools alike."""
