"""What good data is, stage by stage. Each rule runs in Great Expectations and shows as a blocking asset check."""
