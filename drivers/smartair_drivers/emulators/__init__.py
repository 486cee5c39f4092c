"""Each driver's device, spoken byte for byte, with the simulated tunnel behind it."""
