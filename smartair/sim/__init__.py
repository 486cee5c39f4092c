"""The simulated tunnel and its devices. Only this package sees the true flow."""
