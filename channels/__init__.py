"""One folder per platform: its events become `Inbound`, and `Outbound` becomes its calls."""
