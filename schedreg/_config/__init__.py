"""From a mapping to a validated config, and from that to a `Schedule`."""
