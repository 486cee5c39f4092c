"""From raw pressures and poses to samples: calibration, pose filter, correction."""
