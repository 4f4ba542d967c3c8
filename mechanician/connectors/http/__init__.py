"""What every connector over HTTP shares: its address, the stream and its faults."""
